#pragma once

#include <lamina/cuda/kernels/product/repack.h>
#include <lamina/operators/linear/linear_pass.h>

namespace lamina::cuda {

/// The gradient of a matrix of weights, by cuBLASLt, which takes several times as long over rows that are not aligned.
void plan_aligned_gradient(PlanBuilder& plan, const LinearPass& pass, RowAligner& aligner);

}  // namespace lamina::cuda
