#pragma once

// Elementwise arithmetic on users' tensors.

#include <lamina/framework/tensor/tensor.h>

namespace lamina {

/// destination = alpha * result + beta * destination. With a beta of 0 the destination is never read.
struct Blend {
    double alpha = 1;
    double beta = 0;
};

/// Blends `source`, broadcast, into `destination`. They may have different types, but are on one device.
void add_to(const TensorView& destination, const TensorView& source, Blend blend = {});

/// A copy on the same device, with the channels moved to where `layout` has them.
Tensor to_layout(const TensorView& source, Layout layout);

}  // namespace lamina
