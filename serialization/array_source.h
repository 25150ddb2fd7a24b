#pragma once

#include <lamina/serialization/data_file.h>

namespace lamina {

/// Reads an IDX, .npy, .npz or .safetensors file.
std::unique_ptr<DataSource> open_arrays(const Path& path, const Blueprint& blueprint, const DataOptions& options);

}  // namespace lamina
