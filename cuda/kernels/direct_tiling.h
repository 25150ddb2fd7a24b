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
    double clocks = 0;    ///< About how long it takes.

    /// The tiling that should be fastest for a layout's windows, channels, filters and lanes; none if none fits. A pass
    /// that runs aside leaves half of each multiprocessor to the steps in line.
    static std::optional<DirectTiling> choose(PatchLayout problem, LinearPass::Kind kind, Index samples, const Gpu& gpu,
                                              bool is_aside = false);
};

}  // namespace lamina::cuda
