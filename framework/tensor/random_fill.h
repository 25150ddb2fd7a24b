#pragma once

// Seeded fills. A seed gives the same values, bit for bit, on every device and with any number of threads.

#include <lamina/framework/tensor/tensor.h>

namespace lamina {

/// In [low, high), rounded down for an integer type.
void fill_uniform(const TensorView& destination, std::uint64_t seed, double low = 0, double high = 1);

void fill_normal(const TensorView& destination, std::uint64_t seed, double mean = 0, double deviation = 1);

/// The same, times sqrt(2 / fan_in).
void fill_kaiming(const TensorView& destination, std::uint64_t seed, Index fan_in, double mean = 0,
                  double deviation = 1);

}  // namespace lamina
