#pragma once

#include <lamina/cuda/device/product_arguments.cuh>
#include <lamina/cuda/runtime/launch.h>

namespace lamina::cuda {

/// What an epilogue asks of the crew.
struct EpilogueLoad {
    Index lanes = 1;
    Index loads = 0;
    Index stores = 1;
    Index sums = 0;
};

/// How a product is spread over the GPU.
struct ProductLayout {
    ProductTiling tiling{};
    ProductRing ring{};
    Extent grid{};
    Index shared_bytes = 0;
};

/// The one that a model of the GPU expects to be fastest. Timing them would mean compiling them all.
ProductLayout choose_layout(const ProductWalk& walk, Index element_bytes, const EpilogueLoad& epilogue,
                            Index multiprocessors);

}  // namespace lamina::cuda
