#pragma once

// Files put together byte by byte, apart from the code under test.

#include <lamina/framework/tensor/tensor.h>

#include "support/catch.h"

#include <zip.h>
#include <zlib.h>

#include <filesystem>
#include <map>
#include <string>

namespace lamina::test {

inline std::string little_endian(std::uint64_t value, size_t width) {
    std::string bytes;
    for (size_t byte = 0; byte < width; ++byte) bytes.push_back(static_cast<char>(value >> (8 * byte)));
    return bytes;
}

inline std::string bytes_of(const TensorView& tensor) {
    return {static_cast<const char*>(tensor.data), static_cast<size_t>(tensor.bytes())};
}

inline std::string raw_safetensors(const std::string& header, const std::string& data = {}) {
    return little_endian(header.size(), 8) + header + data;
}

inline std::string raw_idx(char type, const Shape& shape, const std::string& data) {
    std::string bytes{0, 0, type, static_cast<char>(shape.rank())};
    for (const Index extent : shape) {
        const std::string digits = little_endian(static_cast<std::uint64_t>(extent), 4);
        bytes.append(digits.rbegin(), digits.rend());
    }
    return bytes + data;
}

inline std::string raw_npy(const std::string& descr, const std::string& shape, const std::string& data,
                           const std::string& fortran_order = "False", std::uint64_t version = 1) {
    const std::string header =
        "{'descr': " + descr + ", 'fortran_order': " + fortran_order + ", 'shape': " + shape + ", }\n";
    return "\x93NUMPY" + little_endian(version, 2) + little_endian(header.size(), version == 1 ? 2 : 4) + header + data;
}

inline void write_gzip(const std::filesystem::path& path, const std::string& bytes) {
    gzFile file = gzopen(path.c_str(), "wb");
    REQUIRE(file != nullptr);
    CHECK(gzwrite(file, bytes.data(), static_cast<unsigned>(bytes.size())) == std::ssize(bytes));
    CHECK(gzclose(file) == Z_OK);
}

inline void write_zip(const std::filesystem::path& path, const std::map<std::string, std::string>& members) {
    zip_t* const archive = zip_open(path.c_str(), ZIP_CREATE | ZIP_TRUNCATE, nullptr);
    REQUIRE(archive != nullptr);
    for (const auto& [name, bytes] : members)
        CHECK(zip_file_add(archive, name.c_str(), zip_source_buffer(archive, bytes.data(), bytes.size(), 0), 0) >= 0);
    CHECK(zip_close(archive) == 0);
}

}  // namespace lamina::test
