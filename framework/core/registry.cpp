#include <lamina/framework/core/registry.h>

namespace lamina {

void ensure_builtins() {
    // Registering uses the registries, and so comes back here.
    thread_local bool registering = false;
    if (registering) return;

    [[maybe_unused]] static const bool registered = [] {
        registering = true;
        register_builtins();
        registering = false;
        return true;
    }();
}

}  // namespace lamina
