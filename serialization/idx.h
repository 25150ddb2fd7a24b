#pragma once

#include <lamina/framework/tensor/tensor.h>
#include <lamina/serialization/paths.h>

namespace lamina {

/// Reads the format of MNIST, gzipped or not.
Tensor read_idx(const Path& path);

}  // namespace lamina
