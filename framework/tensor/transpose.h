#pragma once

#include <lamina/framework/tensor/arithmetic.h>

#include <span>
#include <vector>

namespace lamina {

/// Axis i of the destination is axis `axes[i]` of the source.
void transpose_to(const TensorView& destination, const TensorView& source, std::span<const size_t> axes,
                  Blend blend = {});

/// The same into a new tensor on the source's device, with the default layout.
Tensor transposed(const TensorView& source, const std::vector<size_t>& axes);

}  // namespace lamina
