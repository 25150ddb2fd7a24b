#pragma once

// The libraries' step for one pass of a LinearOp.

#include <lamina/cuda/runtime/library_call.h>
#include <lamina/framework/kernel/plan_builder.h>
#include <lamina/operators/linear/linear_pass.h>
#include <lamina/operators/window/window_map.h>

namespace lamina::cuda {

LibraryProblem cublas_problem(CudaContext& context, const MatrixProduct& product);

void plan_cublas_pass(PlanBuilder& plan, const LinearPass& pass);
void plan_cudnn_pass(PlanBuilder& plan, const LinearPass& pass, const WindowGeometry& geometry);

}  // namespace lamina::cuda
