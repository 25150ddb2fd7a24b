#pragma once

#include <lamina/cuda/device/product_arguments.cuh>
#include <lamina/cuda/runtime/tensor_map.h>
#include <lamina/operators/linear/linear_pass.h>
#include <lamina/operators/window/window_map.h>

#include <optional>

namespace lamina::cuda {

/// The forward pass or the input delta of a product or a convolution, as a sum of matrix products over taps.
struct ImplicitProduct {
    ProductWalk walk;
    WindowCorners across;  ///< In the source.
    WindowCorners down;
    Index weight_taps = 1;
};

/// A product has the default geometry. Empty if the copy engine cannot gather those windows.
std::optional<ImplicitProduct> as_implicit_product(const LinearPass& pass, const WindowGeometry& geometry);

}  // namespace lamina::cuda
