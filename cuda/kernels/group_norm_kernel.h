#pragma once

#include <lamina/cuda/runtime/compiler.h>
#include <lamina/operators/normalization/group_norm_op.h>

namespace lamina::cuda {

/// `kernel` is one of those of group_norm.cuh, with its template argument.
KernelSource group_norm_source(std::string kernel, const GroupNormOp& op, DataType type, int architecture);

void register_group_norm();

}  // namespace lamina::cuda
