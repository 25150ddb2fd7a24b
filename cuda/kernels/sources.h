#pragma once

// The source of each of Lamina's kernels for a given problem. None of this needs a GPU, so the tests compile it
// anywhere.

#include <lamina/cuda/runtime/compiler.h>
#include <lamina/framework/device/gather.h>
#include <lamina/framework/formula/sweep_program.h>
#include <lamina/operators/pooling/pool_base.h>

namespace lamina::cuda {

KernelSource gather_source(const Gather& gather);
KernelSource concat_source(DataType type, Index lanes, bool joins);

/// `function` is one of the kernels of softmax.cuh.
KernelSource softmax_source(std::string_view function, const TensorView& matrix);

/// `function` is one of the kernels of pool.cuh, which says what `splits` and `samples` are.
KernelSource pool_source(std::string_view function, const PoolBase& op, DataType type, Index splits, Index samples = 1);

KernelSource sweep_source(const SweepProgram& program, Index lanes);

}  // namespace lamina::cuda
