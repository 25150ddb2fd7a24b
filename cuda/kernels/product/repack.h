#pragma once

#include <lamina/cuda/runtime/tensor_map.h>

namespace lamina::cuda {

KernelSource widen_rows_source(DataType type, Index lanes);
KernelSource swap_ends_source(DataType type);

/// The tensor itself if its rows are a multiple of 16 bytes; otherwise a copy, for which a step is added.
PitchedRows with_aligned_rows(PlanBuilder& plan, TensorRef tensor);

/// Adds a step that copies a weight [outer, taps, inner] as [inner, taps, outer].
PitchedRows with_ends_swapped(PlanBuilder& plan, TensorRef weight);

}  // namespace lamina::cuda
