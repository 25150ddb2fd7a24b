#pragma once

#include <lamina/cuda/runtime/tensor_map.h>

#include <unordered_map>

namespace lamina::cuda {

KernelSource widen_rows_source(DataType type, Index lanes);
KernelSource trim_source(DataType type);
KernelSource swap_ends_source(DataType type);

/// The length itself if that many elements are a multiple of 16 bytes, as fast products need; or else a longer one.
Index aligned_length(Index length, DataType type);

/// A matrix of at least the tensor's rows and columns. If it has more, a step is added that fills them with zeros.
TensorRef padded(PlanBuilder& plan, TensorRef tensor, Index rows, Index columns);

/// Pads the rows of tensors to an aligned length, each only once.
class RowAligner {
public:
    PitchedRows aligned(PlanBuilder& plan, TensorRef tensor);

private:
    std::unordered_map<TensorRef, TensorRef> padded_;
};

/// Adds a step that fills `result` from the first rows of a larger matrix.
void trim(PlanBuilder& plan, const PitchedRows& source, TensorRef result);

/// Adds a step that copies a weight [outer, taps, inner] as [inner, taps, outer].
PitchedRows with_ends_swapped(PlanBuilder& plan, TensorRef weight);

}  // namespace lamina::cuda
