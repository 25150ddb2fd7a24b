#pragma once

#include <lamina/framework/device/cuda_module.h>

namespace lamina {

/// A backend's side of a CudaModule.
class LoadedModule {
public:
    struct Entry {
        std::string name;
        std::vector<size_t> parameter_bytes;
        const void* handle;
    };

    LoadedModule() = default;
    virtual ~LoadedModule() = default;
    LoadedModule(const LoadedModule&) = delete;
    LoadedModule& operator=(const LoadedModule&) = delete;

    [[nodiscard]] virtual const std::vector<Entry>& entries() const = 0;

    /// Without a context, on the calling thread's stream.
    virtual void launch(const Entry& entry, const LaunchShape& shape, std::span<const void*> addresses,
                        Context* context) const = 0;
};

}  // namespace lamina
