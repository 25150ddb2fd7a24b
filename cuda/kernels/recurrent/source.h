#pragma once

#include <lamina/cuda/kernels/recurrent/layout.h>
#include <lamina/cuda/runtime/compiler.h>

namespace lamina::cuda {

/// One turn, for threads that each have `lanes` units.
KernelSource recurrent_turn_source(const RecurrentPass& pass, Index lanes);

KernelSource resident_turns_source(const RecurrentPass& pass, const ResidentLayout& layout);

KernelSource sequence_pool_source(bool is_forward, DataType type, bool is_max);

}  // namespace lamina::cuda
