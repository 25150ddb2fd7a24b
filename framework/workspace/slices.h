#pragma once

#include <lamina/framework/workspace/plan.h>

namespace lamina {

/// What a plan for a slice of a batch has of its own, in the place of the feed's.
struct BatchSlice {
    Tensor position;  ///< One Int64: where the slice starts in the order of samples.
};

/// Training steps on the CPU in which each thread takes slices of the batch from the gather to the gradients, in a
/// workspace of its own that stays in its cache. The update adds up the threads' gradients as it reads them.
///
/// Null unless `choose_slicing` divides the batch.
std::unique_ptr<WholeSteps> train_in_slices(ForwardPropagation& forward, const PlanRequest& request,
                                            std::span<const Node> nodes, std::span<const TensorRef> outputs);

}  // namespace lamina
