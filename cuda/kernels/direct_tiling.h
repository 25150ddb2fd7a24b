#pragma once

#include <lamina/cuda/device/patch_layout.cuh>
#include <lamina/cuda/runtime/cuda_backend.h>
#include <lamina/operators/linear/linear_pass.h>

#include <optional>

namespace lamina::cuda {

/// How one pass of a direct convolution is shared out.
struct DirectTiling {
    PatchLayout layout;
    Index shared_bytes = 0;
    Index grid_rows = 1;  ///< How many blocks take each group of filters.

    /// The tiling that should be fastest for a layout's windows, channels, filters and lanes; none if none fits.
    static std::optional<DirectTiling> choose(PatchLayout problem, LinearPass::Kind kind, Index samples,
                                              const Gpu& gpu);
};

}  // namespace lamina::cuda
