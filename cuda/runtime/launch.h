#pragma once

#include <lamina/cuda/runtime/compiler.h>
#include <lamina/cuda/runtime/cuda_context.h>

#include <variant>
#include <vector>

namespace lamina::cuda {

/// The block size of Lamina's kernels, which device code knows as `block_size`.
inline constexpr Index block_size = 256;

/// A tensor stands for the address of its data, or for null.
using Argument = std::variant<TensorRef, void*, unsigned, float, long long>;

struct Extent {
    Index x = 1;
    Index y = 1;
};

/// Everything about one launch of one of Lamina's kernels.
struct Launch {
    const void* kernel = nullptr;
    Extent grid{};
    Extent block{block_size};
    std::vector<Argument> arguments{};

    /// What a Step runs.
    [[nodiscard]] std::function<void()> on(const CudaContext& context) const;
};

/// A size as a kernel's argument. Plans keep every tensor's size within 31 bits.
inline unsigned narrow(Index size) { return static_cast<unsigned>(size); }

/// How many elements of `type` one thread moves at once: 16 bytes, or the most that divide `extent`.
Index lanes_for(DataType type, Index extent);

}  // namespace lamina::cuda
