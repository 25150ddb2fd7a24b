#pragma once

#include <lamina/cuda/kernels/grouped/pass.h>
#include <lamina/cuda/runtime/cuda_backend.h>

#include <optional>

namespace lamina::cuda {

/// The layout that a model of the GPU expects to be the fastest, or none if a tile or the weights would not fit.
std::optional<GroupedPass> lay_out_groups(const LinearPass& pass, const WindowGeometry& window, const Gpu& gpu);

}  // namespace lamina::cuda
