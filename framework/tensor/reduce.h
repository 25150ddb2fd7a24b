#pragma once

#include <lamina/framework/tensor/arithmetic.h>

#include <vector>

namespace lamina {

/// Min, Max and ArgMax heed the source's `propagates_nan`.
enum class Statistic : std::uint8_t {
    Sum,
    Mean,
    Min,
    Max,
    Product,
    L1Norm,
    L2Norm,
    ArgMax,  ///< The position of the first maximum among the reduced elements, in row-major order. Cannot be blended.
};

/// Reduces the axes of `source` where `destination` has extent 1 or, at the front, no axis.
void reduce_to(const TensorView& destination, const TensorView& source, Statistic statistic, Blend blend = {});

/// A new tensor in which `axes`, by default all, have extent 1. It is of the source's type, but positions are Int64,
/// and integers give 64-bit sums, products and L1 norms, and fp64 means and L2 norms.
Tensor reduced(const TensorView& source, Statistic statistic, const std::vector<size_t>& axes = {});

}  // namespace lamina
