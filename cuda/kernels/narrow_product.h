#pragma once

#include <lamina/cuda/kernels/composed_producer.h>
#include <lamina/cuda/kernels/cross_entropy.h>
#include <lamina/operators/linear/linear_pass.h>

namespace lamina::cuda {

/// The forward pass of cuda/device/narrow_product.cuh, with or without a loss.
KernelSource narrow_product_source(const LinearPass& pass, const SweepProgram& epilogue,
                                   const std::optional<CrossEntropyPass>& loss);

/// The formulas of an input delta, which also write the `gradient` for that `input` unless it is null.
LeadingFormulas narrow_delta(const LinearPass& pass, TensorRef input, TensorRef gradient);

}  // namespace lamina::cuda
