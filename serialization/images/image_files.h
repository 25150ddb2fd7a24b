#pragma once

#include <lamina/serialization/paths.h>

#include <functional>
#include <string>
#include <vector>

namespace lamina {

/// The pictures in a folder and all below it, or one picture.
struct ImageFiles {
    Path folder;
    std::vector<std::string> names;  ///< Relative to the folder, and sorted.

    /// Skips hidden files and those that operating systems leave about, and warns of other strays. Throws if there are
    /// no pictures.
    static ImageFiles find(const Path& path, const std::function<void(const std::string&)>& warn);
};

/// The folder that a name starts with; empty if there is none.
std::string_view class_of(std::string_view name);

/// Such as "a, b, c and 7 more".
std::string some_of(const std::vector<std::string>& names, size_t shown = 3, std::string_view separator = ", ");

}  // namespace lamina
