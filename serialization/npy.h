#pragma once

#include <lamina/framework/tensor/tensor.h>
#include <lamina/serialization/paths.h>

namespace lamina {

class ByteReader;

/// Reads a NumPy array of numbers, in either order of axes and bytes. Booleans become int8, since uint8 means pixels.
Tensor read_npy(const Path& path);
Tensor read_npy(ByteReader& file);

/// Atomically. NumPy has no bfloat16, so that is written as float32.
void write_npy(const Path& path, const TensorView& tensor);

}  // namespace lamina
