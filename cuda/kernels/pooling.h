#pragma once

#include <lamina/cuda/kernels/composed_producer.h>
#include <lamina/operators/pooling/pool_base.h>

namespace lamina::cuda {

/// A pooling as cuda/device/pooled_chain.cuh takes it.
struct Pooling {
    WindowGeometry geometry;
    PoolRule rule{};
    TensorRef image;
    TensorRef pooled;
    TensorRef winners = nullptr;
    TensorRef inputs = nullptr;  ///< What the chain made each winner from.

    /// With windows of one pixel, over images of that size.
    static Pooling none(TensorRef image, int rows, int columns);

    /// The struct that device code knows as a `Pool`.
    [[nodiscard]] std::string print(std::string_view name) const;

    /// The formulas that pool a `chain` of the image's elements. The image is not among their operands.
    [[nodiscard]] LeadingFormulas after(const Symbol& chain) const;

    /// The formulas that compute `image` from `pooled`, both as deltas.
    [[nodiscard]] LeadingFormulas reversed() const;
};

/// As an initializer in device code.
std::string print_axis(const WindowAxis& axis);

}  // namespace lamina::cuda
