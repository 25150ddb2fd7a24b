#pragma once

#include <lamina/serialization/images/image_files.h>

#include <cstdint>

namespace lamina {

/// What the subfolders of a folder of pictures say.
struct ImageClasses {
    std::vector<std::string> names;
    std::vector<std::int32_t> of_picture;

    /// The classes are `known` or, if that is empty, the subfolders in order. Throws unless each picture is in one of
    /// them.
    static ImageClasses of(const ImageFiles& files, const std::vector<std::string>& known);
};

}  // namespace lamina
