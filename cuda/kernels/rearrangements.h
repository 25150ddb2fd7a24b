#pragma once

// The GPU's kernels for operators/rearrangement. Their sources need no GPU, so the tests compile them anywhere.

#include <lamina/cuda/runtime/compiler.h>
#include <lamina/operators/rearrangement/index_map.h>

namespace lamina::cuda {

/// A thread takes the same pack of so many `images`.
KernelSource index_map_source(const IndexMap& map, DataType type, Index images);
KernelSource swap_source(Index word_bytes);

void register_concat();
void register_index_map();
void register_byte_swap();

}  // namespace lamina::cuda
