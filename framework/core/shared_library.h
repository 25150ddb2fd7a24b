#pragma once

#include <string>

namespace lamina {

/// A C library that is loaded when it is first needed. A program that never needs it starts sooner, and starts on a
/// machine that lacks it. Once loaded, it stays.
struct SharedLibrary {
    /// Where the build found it, such as "/usr/local/cuda/lib64/libcudart.so.13". That file name is first looked for
    /// where the system looks for libraries, so that LD_LIBRARY_PATH counts.
    const char* path;

    /// Loads it, or says why it cannot.
    [[nodiscard]] std::string obstacle() const;

    /// Throws if the library or the function is missing.
    [[nodiscard]] void* find(const char* function) const;
};

}  // namespace lamina

/// Hides a function of a library's header, in the current namespace, behind one that finds it at its first call. Calls
/// read as before, except that they must spell out default arguments.
#define LAMINA_IMPORT(library, function) LAMINA_IMPORT_EXPANDED(library, function)

// A second step, because headers rename functions with macros.
// NOLINTBEGIN(bugprone-macro-parentheses): the name is being declared.
#define LAMINA_IMPORT_EXPANDED(library, function)                                                   \
    inline constexpr decltype(&::function) function = [](auto... arguments) {                       \
        static const auto found = reinterpret_cast<decltype(&::function)>(library.find(#function)); \
        return found(arguments...);                                                                 \
    }
// NOLINTEND(bugprone-macro-parentheses)
