#pragma once

#include <lamina/framework/tensor/tensor.h>

#include <memory>
#include <string>

namespace lamina {

class Context;
class LoadedModule;
class TensorEngine;

/// Where a context puts its work.
enum class Queue : std::uint8_t {
    Own,     ///< On a stream of its own.
    Thread,  ///< On the calling thread's stream, in order with `copy` and the other operations on users' tensors.
};

/// What a device offers the whole process. Registered under the device's name.
class Backend {
public:
    Backend() = default;
    virtual ~Backend() = default;
    Backend(const Backend&) = delete;
    Backend& operator=(const Backend&) = delete;

    /// Throws if this build or machine lacks the device.
    static const Backend& of(Device device);

    /// Why the device cannot be used here; empty if it can.
    static std::string why_unavailable(Device device);

    /// Such as "NVIDIA H200".
    [[nodiscard]] virtual std::string name() const = 0;

    [[nodiscard]] virtual std::shared_ptr<void> allocate(Index bytes) const = 0;

    /// Host memory that this device can copy to and from while the host goes on.
    [[nodiscard]] virtual std::shared_ptr<void> allocate_pinned(Index bytes) const { return allocate(bytes); }

    /// Between this device and itself or the host. Both wait for the end.
    virtual void copy(const void* source, void* destination, Index bytes) const = 0;
    virtual void zero(void* destination, Index bytes) const = 0;

    /// The same copy on the calling thread's stream, for which `synchronize` waits.
    virtual void queue_copy(const void* source, void* destination, Index bytes) const {
        copy(source, destination, bytes);
    }
    virtual void synchronize() const {}

    /// What computes on users' tensors. Throws if the device has none.
    [[nodiscard]] virtual const TensorEngine& engine() const;

    /// Compiles the user's source. Throws if the device has no compiler.
    [[nodiscard]] virtual std::shared_ptr<const LoadedModule> load_module(const std::string& source) const;

    /// Whether a data set's tensor would leave enough of the device's own memory for the rest.
    [[nodiscard]] virtual bool has_room_for(const TensorView& /*host*/) const { return true; }

    /// A host tensor where this device's kernels can read it: in its own memory if that has room.
    [[nodiscard]] virtual Tensor make_resident(const Tensor& host) const = 0;

    [[nodiscard]] virtual std::shared_ptr<Context> make_context(const Execution& execution, Queue queue) const = 0;

protected:
    [[nodiscard]] virtual std::string obstacle() const { return {}; }
};

void register_backend(Device device, std::unique_ptr<const Backend> backend);

}  // namespace lamina
