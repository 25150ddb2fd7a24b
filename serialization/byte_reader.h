#pragma once

#include <lamina/framework/tensor/tensor.h>
#include <lamina/serialization/paths.h>

#include <bit>
#include <functional>
#include <string>
#include <string_view>

namespace lamina {

static_assert(std::endian::native == std::endian::little, "Tensors are read and written as they lie in memory");

/// Reads a file from start to end. Memory grows with the bytes that arrive, never with what a header claims.
/// `what`, such as "the header", is for the error that a truncated file gets. Callers add the file's name.
class ByteReader {
public:
    /// Fills the start of a buffer, and returns how many bytes that was: 0 at the end.
    using Source = std::function<Index(char* buffer, Index capacity)>;

    /// `stored_bytes`, the size on disk, may be allocated on trust.
    ByteReader(Source source, Index stored_bytes) : source_(std::move(source)), stored_bytes_(stored_bytes) {}

    static ByteReader open(const Path& path);

    /// Decompresses the file if it is gzipped.
    static ByteReader open_gzip(const Path& path);

    /// The caller keeps the bytes alive.
    static ByteReader over(std::string_view bytes);

    /// Returns how many bytes arrived: fewer than `count` only at the end.
    Index fill(char* buffer, Index count);

    std::string read_at_most(Index count);
    std::string read(Index count, std::string_view what);
    std::uint64_t read_unsigned(Index bytes, std::endian order, std::string_view what);
    Tensor read_tensor(const Shape& shape, DataType type, std::endian order, std::string_view what);

    /// Throws if bytes are left. For a compressed source, this also verifies the checksum.
    void expect_end();

private:
    Source source_;
    Index stored_bytes_;
};

/// The size of a regular file, and 0 for anything else.
Index stored_size(const Path& path);

}  // namespace lamina
