#pragma once

#include <lamina/cuda/runtime/handles.h>

#include <cstdint>
#include <string>
#include <vector>

namespace lamina::cuda {

/// One of the descriptors of which everything in cuDNN's graph API is made. Copies share it.
class Descriptor {
public:
    using Attribute = cudnnBackendAttributeName_t;

    explicit Descriptor(cudnnBackendDescriptorType_t type);

    template <class T>
    Descriptor& set(Attribute attribute, cudnnBackendAttributeType_t type, const std::vector<T>& values) {
        return set_bytes(attribute, type, static_cast<const void*>(values.data()), values.size(), sizeof(T));
    }

    template <class T>
    Descriptor& set(Attribute attribute, cudnnBackendAttributeType_t type, T value) {
        return set_bytes(attribute, type, static_cast<const void*>(&value), 1, sizeof(T));
    }

    Descriptor& set(Attribute attribute, const std::vector<std::int64_t>& sizes) {
        return set(attribute, CUDNN_TYPE_INT64, sizes);
    }
    Descriptor& set(Attribute attribute, const Descriptor& part);
    Descriptor& finalize();

    /// Up to `most` values of an attribute.
    template <class T>
    [[nodiscard]] std::vector<T> get(Attribute attribute, cudnnBackendAttributeType_t type,
                                     std::int64_t most = 1) const {
        std::vector<T> values(most);
        check(cudnnBackendGetAttribute(handle(), attribute, type, most, &most, values.data()));
        values.resize(std::min<size_t>(most, values.size()));
        return values;
    }

    /// Up to `most` descriptors that an attribute holds.
    [[nodiscard]] std::vector<Descriptor> get_parts(Attribute attribute, cudnnBackendDescriptorType_t type,
                                                    size_t most) const;

    [[nodiscard]] cudnnBackendDescriptor_t handle() const { return handle_.get(); }

    /// All that has been set, as bytes that identify it in any process.
    [[nodiscard]] const std::string& fingerprint() const { return fingerprint_; }

private:
    Descriptor& set_bytes(Attribute attribute, cudnnBackendAttributeType_t type, const void* values, size_t count,
                          size_t size);

    std::vector<Descriptor> parts_;  // Declared first, so that they outlive the descriptor that names them.
    Owned<cudnnBackendDescriptor_t> handle_;
    std::string fingerprint_;
};

}  // namespace lamina::cuda
