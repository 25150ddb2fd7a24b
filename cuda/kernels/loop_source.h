#pragma once

#include <lamina/cuda/runtime/compiler.h>
#include <lamina/framework/tensor/strided/loop.h>

namespace lamina::cuda {

/// All that the machine code of a loop depends on. It is small, so that finding a loaded kernel costs little.
struct LoopVariant {
    enum class Function : std::uint8_t { Map, Transpose, Fold, MergeParts };

    Function function = Function::Map;
    strided::Formula formula = strided::Formula::Copy;
    strided::Fold fold = strided::Fold::None;
    DataType arithmetic = DataType::F32;
    std::array<DataType, strided::max_operands> types{};
    bool blends = false;
    bool mirrors = false;
    bool propagates_nan = true;
    bool packs_folded = false;  ///< Whether a pack's elements go to one output.
    unsigned broadcasts = 0;    ///< A bit for each operand that has one element for a whole pack.
    Index lanes = 1;
    size_t kept_rank = 0;
    size_t folded_rank = 0;
    std::array<Index, 3> sizes{};  ///< The function's further template arguments.

    auto operator<=>(const LoopVariant&) const = default;
};

KernelSource loop_source(const LoopVariant& variant);

/// Compiled on first use.
const void* loop_kernel(const LoopVariant& variant);

}  // namespace lamina::cuda
