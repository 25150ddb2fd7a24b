#pragma once

// A convolution that makes several filters of each single channel is a depthwise one of as many copies of it.

#include <lamina/framework/kernel/plan_builder.h>

namespace lamina::cpu {

/// Repeats each value of `image` until they fill `copies`.
Step copying_channels(TensorRef image, TensorRef copies);

/// The reverse, for deltas: adds up the copies of each value.
Step adding_copies(TensorRef copies, TensorRef image);

}  // namespace lamina::cpu
