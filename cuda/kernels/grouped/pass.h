#pragma once

#include <lamina/cuda/device/grouped_layout.cuh>
#include <lamina/cuda/runtime/launch.h>
#include <lamina/framework/formula/sweep_program.h>
#include <lamina/operators/linear/linear_pass.h>

namespace lamina::cuda {

/// One launch of cuda/device/grouped_convolution.cuh.
struct GroupedPass {
    LinearPass pass;
    GroupedLayout layout;
    Extent grid;
    bool weights_are_ready = false;  ///< Whether they may be read while the step before still runs.

    /// What the forward pass or the input's delta reads beside the weights.
    [[nodiscard]] TensorRef sources() const { return pass.kind == LinearPass::Kind::InputDelta ? pass.y : pass.x; }

    [[nodiscard]] KernelSource source(const SweepProgram& epilogue) const;
    [[nodiscard]] std::function<void()> run(const SweepProgram& epilogue, const CudaContext& context) const;

    /// Each row of the grid writes a row of `partial_sums`.
    [[nodiscard]] KernelSource gradient_source() const;
    [[nodiscard]] std::function<void()> run_gradient(TensorRef partial_sums, const CudaContext& context) const;
};

}  // namespace lamina::cuda
