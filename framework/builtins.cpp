#include <lamina/framework/builtins.h>
#include <lamina/framework/device/host_backend.h>
#include <lamina/framework/kernel/pointwise_kernel.h>
#include <lamina/framework/ranks/host_collective.h>

namespace lamina {

void register_framework() {
    register_backend(Device::Cpu, make_host_backend());
    register_pointwise_kernel();
    register_host_collective();
}

}  // namespace lamina
