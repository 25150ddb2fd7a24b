#pragma once

#include <lamina/cuda/runtime/compiler.h>
#include <lamina/operators/normalization/group_norm_op.h>

namespace lamina::cuda {

/// `function` is one of the kernels of group_norm.cuh.
KernelSource group_norm_source(std::string_view function, const GroupNormOp& op, DataType type);

void register_group_norm();

}  // namespace lamina::cuda
