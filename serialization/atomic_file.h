#pragma once

#include <lamina/framework/tensor/tensor.h>
#include <lamina/serialization/paths.h>

#include <functional>
#include <string_view>

namespace lamina {

/// Where the contents of a file go while it is written. Each call reaches the system, so send large pieces.
class ByteWriter {
public:
    explicit ByteWriter(int descriptor) : descriptor_(descriptor) {}

    void write(std::string_view bytes) const;

    /// The elements as they lie in memory, from either device.
    void write(const TensorView& tensor) const;

    void write_little_endian(std::uint64_t value, size_t bytes) const;

private:
    int descriptor_;
};

/// Writes `contents` beside `path`, flushes it to the disk and renames it, so that `path` always holds either the old
/// file or the whole new one. A symbolic link is followed, and a stream is written in place.
void write_atomically(const Path& path, const std::function<void(const ByteWriter&)>& contents);

/// Throws what `write_atomically` would throw on starting, so that no work is done for a file that cannot be kept.
void check_writable(const Path& path);

/// Removes what processes that were killed while they wrote `path` left beside it.
void remove_drafts_of(const Path& path);

/// Whether `path` is a device, a pipe or an open descriptor such as /dev/stdout, none of which may be replaced.
bool is_stream(const Path& path);

}  // namespace lamina
