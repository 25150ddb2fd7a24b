#include <lamina/framework/core/registry.h>
#include <lamina/framework/kernel/kernel.h>
#include <lamina/framework/kernel/registered_kernels.h>

namespace lamina {

std::vector<RegisteredKernel> registered_kernels() {
    const auto& registry = Registry<KernelEntry>::instance();
    std::vector<RegisteredKernel> kernels;
    for (const std::string& name : registry.names()) kernels.push_back({name, registry.find(name)->device});
    return kernels;
}

}  // namespace lamina
