#include <lamina/framework/core/fail.h>
#include <lamina/serialization/byte_reader.h>

#include <zlib.h>

#include <algorithm>
#include <cstdio>
#include <memory>

namespace lamina {
namespace {

constexpr Index chunk_bytes = Index{1} << 20U;

[[noreturn]] void fail_truncated(std::string_view what, Index wanted, Index found) {
    fail("the file is truncated: {} needs {} bytes, and only {} are left; copy or download it again", what, wanted,
         found);
}

void reverse_bytes(const TensorView& tensor) {
    const Index width = size_of(tensor.type);
    char* const bytes = static_cast<char*>(tensor.data);
    for (Index offset = 0; width > 1 && offset < tensor.bytes(); offset += width)
        std::reverse(bytes + offset, bytes + offset + width);
}

Index read_gzip(gzFile file, char* buffer, Index capacity) {
    const int count = gzread(file, buffer, static_cast<unsigned>(std::min(capacity, chunk_bytes)));
    int status = Z_OK;
    gzerror(file, &status);
    if (status == Z_ERRNO) fail("cannot read: {}", system_reason());
    if (status == Z_BUF_ERROR) fail("the file is truncated: its gzip stream ends early; copy or download it again");
    if (status != Z_OK) fail("the gzip stream is damaged; copy or download the file again");
    return count;
}

}  // namespace

ByteReader ByteReader::open(const Path& path) {
    std::FILE* const opened = std::fopen(path.c_str(), "rbe");
    if (opened == nullptr) fail("cannot open: {}", system_reason());
    const auto source = [file = std::shared_ptr<std::FILE>(opened, std::fclose)](char* buffer, Index capacity) {
        const size_t count = std::fread(buffer, 1, static_cast<size_t>(capacity), file.get());
        if (std::ferror(file.get()) != 0) fail("cannot read: {}", system_reason());
        return static_cast<Index>(count);
    };
    return {source, stored_size(path)};
}

ByteReader ByteReader::open_gzip(const Path& path) {
    gzFile opened = gzopen(path.c_str(), "rbe");
    if (opened == nullptr) fail("cannot open: {}", system_reason());
    const auto source = [file = std::shared_ptr<gzFile_s>(opened, gzclose)](char* buffer, Index capacity) {
        return read_gzip(file.get(), buffer, capacity);
    };
    return {source, stored_size(path)};
}

ByteReader ByteReader::over(std::string_view bytes) {
    const auto source = [rest = bytes](char* buffer, Index capacity) mutable {
        const size_t count = rest.copy(buffer, static_cast<size_t>(capacity));
        rest.remove_prefix(count);
        return static_cast<Index>(count);
    };
    return {source, std::ssize(bytes)};
}

std::string ByteReader::read_at_most(Index count) {
    std::string bytes;
    while (std::ssize(bytes) < count) {
        const Index likely = std::max({stored_bytes_ + 1, std::ssize(bytes), Index{4096}});
        std::string chunk(static_cast<size_t>(std::min({count - std::ssize(bytes), likely, chunk_bytes})), '\0');
        const Index arrived = fill(chunk.data(), std::ssize(chunk));
        bytes.append(chunk, 0, static_cast<size_t>(arrived));
        if (arrived < std::ssize(chunk)) break;
    }
    return bytes;
}

std::string ByteReader::read(Index count, std::string_view what) {
    std::string bytes = read_at_most(count);
    if (std::ssize(bytes) < count) fail_truncated(what, count, std::ssize(bytes));
    return bytes;
}

std::uint64_t ByteReader::read_unsigned(Index bytes, std::endian order, std::string_view what) {
    std::string digits = read(bytes, what);
    if (order == std::endian::little) std::ranges::reverse(digits);
    std::uint64_t value = 0;
    for (const char digit : digits) value = (value << 8U) | static_cast<unsigned char>(digit);
    return value;
}

Tensor ByteReader::read_tensor(const Shape& shape, DataType type, std::endian order, std::string_view what) {
    const Index width = size_of(type);
    Tensor values = Tensor::uninitialized({0}, type);
    for (Index trusted = std::max(stored_bytes_, chunk_bytes) / width; values.size() < shape.size(); trusted *= 2) {
        const Tensor grown = Tensor::uninitialized({std::min(trusted, shape.size())}, type);
        char* const rest = std::copy_n(static_cast<char*>(values.data), values.bytes(), static_cast<char*>(grown.data));
        const Index found = values.bytes() + fill(rest, grown.bytes() - values.bytes());
        if (found < grown.bytes()) fail_truncated(what, shape.size() * width, found);
        values = grown;
    }
    if (order != std::endian::native) reverse_bytes(values);
    return values.reshaped(shape);
}

void ByteReader::expect_end() {
    if (!read_at_most(1).empty()) fail("the file holds more bytes than its header describes");
}

Index ByteReader::fill(char* buffer, Index count) {
    Index filled = 0;
    while (filled < count) {
        const Index arrived = source_(buffer + filled, count - filled);
        if (arrived == 0) break;
        filled += arrived;
    }
    return filled;
}

Index stored_size(const Path& path) {
    std::error_code not_regular;
    const auto bytes = std::filesystem::file_size(path, not_regular);
    return not_regular ? 0 : static_cast<Index>(bytes);
}

}  // namespace lamina
