#pragma once

// Joining tensors along their channels, in either layout. They agree in type, layout and every other extent.

#include <lamina/framework/tensor/arithmetic.h>

#include <span>

namespace lamina {

void concat_to(const TensorView& destination, std::span<const TensorView> sources, Blend blend = {});
Tensor concatenated(std::span<const TensorView> sources);

/// The reverse, and so the gradient: each destination gets its channels of `source`.
void split_to(std::span<const TensorView> destinations, const TensorView& source, Blend blend = {});

}  // namespace lamina
