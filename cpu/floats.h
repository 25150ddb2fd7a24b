#pragma once

#include <lamina/framework/tensor/tensor.h>

namespace lamina::cpu {

/// A plan's tensor has its address only when the step runs.
inline float* floats_of(TensorRef tensor) { return static_cast<float*>(tensor->data); }

}  // namespace lamina::cpu
