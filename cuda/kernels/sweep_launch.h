#pragma once

#include <lamina/cuda/runtime/launch.h>

namespace lamina::cuda {

/// The kernel of cuda/device/sweep.cuh, for formulas that are printed or written by hand.
struct SweepLaunch {
    KernelSource source;
    Argument formulas;
    Index size;
    Index channels;
    Index lanes;
    Index sums;
    bool has_ending;

    /// Most kernels go from the first row to the last, and so leave the last in the cache.
    bool goes_backwards = true;

    [[nodiscard]] Step make_step(const CudaContext& context) const;
};

/// As many of `lanes` as leave room for that many sums.
Index lanes_with_room(Index lanes, Index sums);

}  // namespace lamina::cuda
