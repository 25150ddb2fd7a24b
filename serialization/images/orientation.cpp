#include <lamina/serialization/images/orientation.h>

#include <array>
#include <cstdint>

namespace lamina {
namespace {

/// 0 beyond the end.
std::uint64_t number_at(std::string_view exif, std::uint64_t offset, size_t bytes) {
    if (offset + bytes > exif.size()) return 0;
    const bool is_big_endian = exif.starts_with("MM");
    std::uint64_t number = 0;
    for (size_t i = 0; i < bytes; ++i)
        number = number << 8U | static_cast<unsigned char>(exif[offset + (is_big_endian ? i : bytes - 1 - i)]);
    return number;
}

}  // namespace

Orientation Orientation::of_exif(std::string_view exif) {
    constexpr std::uint64_t tiff_mark = 42;
    constexpr std::uint64_t orientation_tag = 0x0112;
    constexpr std::uint64_t entry_bytes = 12;  // A tag, a type, a count, and from byte 8 on the value.
    constexpr auto by_value = std::to_array<Orientation>({
        {},
        {},
        {.mirrors_columns = true},
        {.mirrors_rows = true, .mirrors_columns = true},
        {.mirrors_rows = true},
        {.transposes = true},
        {.mirrors_rows = true, .transposes = true},
        {.mirrors_rows = true, .mirrors_columns = true, .transposes = true},
        {.mirrors_columns = true, .transposes = true},
    });

    if (number_at(exif, 2, 2) != tiff_mark) return {};
    const std::uint64_t directory = number_at(exif, 4, 4);
    for (std::uint64_t i = 0; i < number_at(exif, directory, 2); ++i) {
        const std::uint64_t entry = directory + 2 + i * entry_bytes;
        const std::uint64_t value = number_at(exif, entry + 8, 2);
        if (number_at(exif, entry, 2) == orientation_tag && value < by_value.size()) return by_value.at(value);
    }
    return {};
}

}  // namespace lamina
