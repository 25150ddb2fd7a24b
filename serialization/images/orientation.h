#pragma once

#include <string_view>

namespace lamina {

/// How stored pixels must be turned to stand as they were seen: mirrored first, and then transposed.
struct Orientation {
    bool mirrors_rows = false;  ///< The last row comes first.
    bool mirrors_columns = false;
    bool transposes = false;

    /// From a block of Exif data, which starts with a TIFF header. Like a viewer, takes a damaged one for upright.
    static Orientation of_exif(std::string_view exif);

    bool operator==(const Orientation&) const = default;
};

}  // namespace lamina
