#pragma once

// The user's own CUDA C++, compiled at run time. Using it needs no CUDA header or compiler.

#include <lamina/framework/tensor/tensor.h>

#include <array>
#include <cstring>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace lamina {

class Context;
class LoadedModule;

struct LaunchShape {
    std::array<Index, 3> blocks{1, 1, 1};
    std::array<Index, 3> threads{1, 1, 1};  ///< Of each block. In both lists, 0 counts as 1 after the first.
    Index shared_bytes = 0;

    /// At least `count` threads, which `thread_index()` numbers.
    static LaunchShape covering(Index count) { return {{divide_up(count, 256)}, {256}}; }
};

/// A number, passed as its own type, or a tensor on the GPU, passed as the address of its data.
class KernelArgument {
public:
    template <class T>
        requires std::is_arithmetic_v<T>
    KernelArgument(T number) : bytes_(sizeof number) {
        static_assert(sizeof number <= sizeof value_);
        std::memcpy(&value_, &number, sizeof number);
    }

    KernelArgument(const TensorView& tensor);

    /// A plan's tensor, whose memory is looked up at each launch; or null.
    KernelArgument(TensorRef tensor);

    [[nodiscard]] size_t bytes() const { return bytes_; }
    [[nodiscard]] const void* address() const { return tensor_ ? static_cast<const void*>(&tensor_->data) : &value_; }

private:
    std::uint64_t value_ = 0;
    size_t bytes_ = sizeof(void*);
    TensorRef tensor_ = nullptr;
};

/// Copies share the machine code, which stays loaded while any of them, or any step made from them, lives.
class CudaModule {
public:
    /// Compiles `source` for this machine's GPU, after cuda/device/pack.cuh. An error carries the compiler's log.
    explicit CudaModule(const std::string& source);

    /// The names of its `__global__` functions, sorted.
    [[nodiscard]] std::vector<std::string> kernels() const;

    /// Queues a kernel in order with the other operations on tensors. Throws unless the arguments have the count and
    /// the sizes of its parameters.
    void launch(std::string_view kernel, const LaunchShape& shape, const std::vector<KernelArgument>& arguments) const;

    /// The same as the `run` of a Step in the plan that `context` belongs to.
    [[nodiscard]] std::function<void()> step(Context& context, std::string_view kernel, const LaunchShape& shape,
                                             std::vector<KernelArgument> arguments) const;

private:
    std::shared_ptr<const LoadedModule> module_;
};

}  // namespace lamina
