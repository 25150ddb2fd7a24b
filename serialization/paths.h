#pragma once

#include <filesystem>
#include <string>

namespace lamina {

using Path = std::filesystem::path;

/// In lower case, with its dot.
std::string extension_of(const Path& path);

/// The system's words for `errno`, such as "No such file or directory".
std::string system_reason();

}  // namespace lamina
