#pragma once

#include <lamina/cuda/kernels/direct_tiling.h>
#include <lamina/cuda/kernels/pooling.h>

namespace lamina::cuda {

/// One launch of cuda/device/direct_convolution.cuh.
struct DirectPass {
    DirectTiling tiling;
    LinearPass::Kind kind;
    Pooling input;  ///< The patches come from its `pooled` tensor and its winners.
    TensorRef weights;
    bool weights_are_ready = false;  ///< Whether they may be read while the step before still runs.

    /// The forward pass or the input's delta, whose results go through `output`, which is a pooling.
    [[nodiscard]] std::shared_ptr<const Producer> producer(LeadingFormulas output, const PlanBuilder& plan) const;
    [[nodiscard]] KernelSource source(const LeadingFormulas& output, const SweepProgram& epilogue) const;

    /// Adds the steps that write `weights` as a gradient.
    void plan_gradient(const Pooling& output_delta, PlanBuilder& plan) const;
    [[nodiscard]] KernelSource gradient_source(const Pooling& output_delta) const;
};

}  // namespace lamina::cuda
