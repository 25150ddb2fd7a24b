#include <lamina/cuda/libraries/cudnn_descriptor.h>

namespace lamina::cuda {

Descriptor::Descriptor(cudnnBackendDescriptorType_t type)
    : handle_(own(cudnnBackendDestroyDescriptor,
                  [&](cudnnBackendDescriptor_t* made) { return cudnnBackendCreateDescriptor(type, made); })) {}

Descriptor& Descriptor::set_bytes(Attribute attribute, cudnnBackendAttributeType_t type, const void* values,
                                  size_t count, size_t size) {
    check(cudnnBackendSetAttribute(handle(), attribute, type, static_cast<std::int64_t>(count), values));
    fingerprint_ += std::to_string(attribute) + ':';
    if (type != CUDNN_TYPE_HANDLE && type != CUDNN_TYPE_BACKEND_DESCRIPTOR)
        fingerprint_.append(static_cast<const char*>(values), count * size);
    return *this;
}

Descriptor& Descriptor::set(Attribute attribute, const Descriptor& part) {
    set(attribute, CUDNN_TYPE_BACKEND_DESCRIPTOR, part.handle());
    fingerprint_ += part.fingerprint_;
    parts_.push_back(part);
    return *this;
}

Descriptor& Descriptor::finalize() {
    check(cudnnBackendFinalize(handle()));
    return *this;
}

std::vector<Descriptor> Descriptor::get_parts(Attribute attribute, cudnnBackendDescriptorType_t type,
                                              size_t most) const {
    // cuDNN fills descriptors that the caller has made.
    std::vector<Descriptor> parts;
    std::vector<cudnnBackendDescriptor_t> handles(most);
    for (cudnnBackendDescriptor_t& made : handles) made = parts.emplace_back(type).handle();

    auto count = static_cast<std::int64_t>(most);
    check(cudnnBackendGetAttribute(handle(), attribute, CUDNN_TYPE_BACKEND_DESCRIPTOR, count, &count,
                                   static_cast<void*>(handles.data())));
    parts.erase(parts.begin() + std::min(count, std::ssize(parts)), parts.end());
    for (Descriptor& part : parts) part.parts_.push_back(*this);
    return parts;
}

}  // namespace lamina::cuda
