#include <lamina/framework/core/fail.h>
#include <lamina/framework/core/shared_library.h>

#include <dlfcn.h>

#include <string_view>

namespace lamina {
namespace {

std::string_view file_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

// Global, as if it had been linked: cuDNN and MPI load parts that count on that.
void* open(const char* file) { return dlopen(file, RTLD_LAZY | RTLD_GLOBAL); }

/// Null if it fails, for a reason that it leaves in `obstacle`.
void* load(const char* path, std::string& obstacle) {
    const std::string name(file_name(path));
    if (void* const handle = open(name.c_str())) return handle;
    const std::string cause = dlerror();
    if (void* const handle = open(path)) return handle;
    obstacle = fmt::format("{} cannot be loaded ({}); install it, or add its folder to LD_LIBRARY_PATH", name, cause);
    return nullptr;
}

bool lies_in_a_version_of(const char* path, const void* function) {
    const std::string_view name = file_name(path);
    Dl_info owner{};
    return dladdr(function, &owner) && file_name(owner.dli_fname).starts_with(name.substr(0, name.find('.')));
}

}  // namespace

std::string SharedLibrary::obstacle() const {
    std::string reason;
    load(path, reason);
    return reason;
}

void* SharedLibrary::find(const char* function) const {
    std::string reason;
    void* const handle = load(path, reason);
    if (!handle) throw Error(reason);

    // A profiler may stand in front of the library. Another version of it, which the host program uses, may not.
    if (void* const first = dlsym(RTLD_DEFAULT, function); first && !lies_in_a_version_of(path, first)) return first;
    void* const own = dlsym(handle, function);
    if (!own) fail("{} has no function {}; install a newer version", file_name(path), function);
    return own;
}

}  // namespace lamina
