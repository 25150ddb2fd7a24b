#pragma once

#include <lamina/cuda/runtime/compiler.h>
#include <lamina/cuda/runtime/cuda_context.h>

#include <vector>

namespace lamina::cuda {

/// The block size of Lamina's kernels, which device code knows as `block_size`.
inline constexpr Index block_size = 256;

/// An argument that is put together at the launch, when the tensors have their addresses.
using LateBytes = std::function<std::vector<std::byte>()>;

struct Argument {
    /// A tensor stands for the address of its data, or for null.
    Argument(TensorRef tensor);
    Argument(void* address);
    Argument(unsigned number);
    Argument(long long number);
    Argument(float number);
    Argument(LateBytes late) : bytes(std::move(late)) {}

    LateBytes bytes;
};

/// A struct of these members, laid out as C++ does.
LateBytes struct_of(std::vector<Argument> members);

template <class Value>
std::vector<std::byte> bytes_of(const Value& value) {
    const auto bytes = std::as_bytes(std::span(&value, 1));
    return {bytes.begin(), bytes.end()};
}

/// A value that device code declares alike.
template <class Value>
LateBytes by_value(const Value& value) {
    return [value] { return bytes_of(value); };
}

struct Extent {
    Index x = 1;
    Index y = 1;
    Index z = 1;

    [[nodiscard]] Index count() const { return x * y * z; }
};

/// Everything about one launch of one of Lamina's kernels.
struct Launch {
    const void* kernel = nullptr;
    Extent grid{};
    Extent block{block_size};
    std::vector<Argument> arguments{};
    Index shared_bytes = 0;  ///< Dynamic.
    Extent cluster{};

    /// Lets the kernel start before the step before it ends. It must then call `wait_for_earlier_steps`.
    bool starts_early = false;

    /// Makes all the blocks run at once, so that they may wait for one another.
    bool is_cooperative = false;

    /// Launches it now, with the arguments at these addresses.
    void enqueue(void** addresses, cudaStream_t stream) const;

    /// What a Step runs.
    [[nodiscard]] std::function<void()> on(const CudaContext& context) const;

    /// The same for a kernel that is compiled in the background, until it first runs.
    [[nodiscard]] std::function<void()> once_compiled(const KernelSource& source, const CudaContext& context) const;
};

/// A size as a kernel's argument. Plans keep every tensor's size within 31 bits.
inline unsigned narrow(Index size) { return static_cast<unsigned>(size); }

/// How many elements of `type` one thread moves at once: 16 bytes, or the most that divide `extent`.
Index lanes_for(DataType type, Index extent);

}  // namespace lamina::cuda
