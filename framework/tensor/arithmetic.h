#pragma once

// Elementwise arithmetic on users' tensors. The tensors of one call are on one device, and may differ in type. Sources
// are broadcast to the destination's shape, and one of that shape may be the destination itself.

#include <lamina/framework/tensor/tensor.h>

namespace lamina {

/// destination = alpha * result + beta * destination. With a beta of 0 the destination is never read.
struct Blend {
    double alpha = 1;
    double beta = 0;
};

/// destination = f(alpha1 * a, alpha2 * b) + beta * destination.
struct Factors {
    double alpha1 = 1;
    double alpha2 = 1;
    double beta = 0;
};

void fill(const TensorView& destination, double value);
void scale(const TensorView& destination, double factor);

/// Blends `source` into `destination`.
void add_to(const TensorView& destination, const TensorView& source, Blend blend = {});

void add(const TensorView& destination, const TensorView& a, const TensorView& b, Factors factors = {});
void multiply(const TensorView& destination, const TensorView& a, const TensorView& b, Factors factors = {});

/// These skip NaN unless both sources propagate it.
void minimum(const TensorView& destination, const TensorView& a, const TensorView& b, Factors factors = {});
void maximum(const TensorView& destination, const TensorView& a, const TensorView& b, Factors factors = {});

void square_root(const TensorView& destination, const TensorView& a, Factors factors = {});

/// "Not": 1 - a.
void complement(const TensorView& destination, const TensorView& a, Factors factors = {});

/// A copy on the same device, with the channels moved to where `layout` has them.
Tensor to_layout(const TensorView& source, Layout layout);

}  // namespace lamina
