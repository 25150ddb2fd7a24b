#pragma once

// Kernels that take rows through a whole chain of narrow dense layers.

#include <lamina/cuda/kernels/dense_layers.h>

namespace lamina::cuda {

struct DenseLink {
    Index inputs;
    Index units;
    TensorRef weights;
    DenseFormulas formulas;
};

/// For blocks that take `rows` at a time. Needs no GPU.
KernelSource dense_inference_source(std::span<const DenseLink> links, Index rows);

void register_dense_inference();

/// For many steps in one launch.
void register_dense_training();

}  // namespace lamina::cuda
