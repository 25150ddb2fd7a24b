#pragma once

// Rearranges the samples of users' tensors, which lie along the first axis. Any device and element type will do.
// The GPU works on the calling thread's stream, in order with the other operations on tensors.

#include <lamina/framework/tensor/tensor.h>

#include <vector>

namespace lamina {

/// Exchanges samples `start`, `start + step`, ... between two tensors of one shape and type, in place.
void swap_every_other(const TensorView& a, const TensorView& b, Index start = 0, Index step = 2);

/// The upper half comes first. The last of an odd number of samples is in neither.
enum class Half : std::uint8_t { Upper, Lower };

/// Exchanges a half of `a` with a half of `b`, in place. They may be one tensor.
void swap_halves(const TensorView& a, Half of_a, const TensorView& b, Half of_b);

/// An image as one [height, width] plane of uint8 for each channel.
using Planes = std::vector<TensorView>;

/// Packs images into a new channels-first tensor, converted to `type` but not scaled.
Tensor planar_batch(const std::vector<Planes>& images, DataType type = DataType::U8, Device device = Device::Cpu);

/// The same into `batch`, which is channels-first and shaped [images, planes, height, width].
void planar_batch_to(const TensorView& batch, const std::vector<Planes>& images);

}  // namespace lamina
