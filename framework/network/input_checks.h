#pragma once

// Whether callers' tensors suit a network.

#include <lamina/framework/network/network.h>

#include <span>

namespace lamina {

/// The size of a batch with one tensor for each input of the network. Throws unless the shapes suit it: a sample may
/// differ from its input by axes of one element, or by being flat.
Index count_by_shapes(std::span<const TensorView> inputs, const Network& network);

/// The same for tensors that must also have data.
Index count_samples(std::span<const TensorView> inputs, const Network& network);

/// Whether values shaped `given` can stand for values shaped `wanted`, by that rule.
bool fits(const Shape& given, const Shape& wanted);

/// Throws, naming the sample, if the network takes integers as that input and a host tensor holds others than it may.
void check_integers(const TensorView& samples, const Network& network, size_t input);

void require_channels_last(const TensorView& tensor);

/// Throws, naming the sample, if a host tensor holds NaN, an infinity, or a value that would become one in fp32.
void require_finite(const TensorView& samples);

}  // namespace lamina
