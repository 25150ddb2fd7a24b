#include <lamina/serialization/paths.h>

#include <cerrno>
#include <locale>
#include <system_error>

namespace lamina {

std::string extension_of(const Path& path) {
    std::string extension = path.extension().string();
    for (char& letter : extension) letter = std::tolower(letter, std::locale::classic());
    return extension;
}

std::string system_reason() { return std::generic_category().message(errno); }

}  // namespace lamina
