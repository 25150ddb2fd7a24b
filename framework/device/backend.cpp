#include <lamina/framework/core/fail.h>
#include <lamina/framework/core/registry.h>
#include <lamina/framework/device/backend.h>

namespace lamina {
namespace {

using Backends = Registry<std::unique_ptr<const Backend>>;

}  // namespace

const Backend& Backend::of(Device device) {
    if (const std::string reason = why_unavailable(device); !reason.empty())
        fail("device {} is not available: {}", to_string(device), reason);
    return **Backends::instance().find(to_string(device));
}

std::string Backend::why_unavailable(Device device) {
    const auto* backend = Backends::instance().find(to_string(device));
    return backend ? (*backend)->obstacle() : "Lamina was built without it; use the CPU, or build with CUDA and cuDNN";
}

const TensorEngine& Backend::engine() const { fail("the {} cannot compute on tensors", name()); }

std::shared_ptr<const LoadedModule> Backend::load_module(const std::string& /*source*/) const {
    fail("the {} cannot compile source at run time", name());
}

void register_backend(Device device, std::unique_ptr<const Backend> backend) {
    Backends::instance().add(std::string(to_string(device)), std::move(backend));
}

}  // namespace lamina
