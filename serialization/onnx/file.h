#pragma once

#include <lamina/serialization/onnx/graph.h>
#include <lamina/serialization/paths.h>

namespace lamina::onnx {

/// With its external data, which must lie in the model's folder. Callers add the file's name to errors.
Graph read_graph(const Path& path);

/// A file of one tensor, as ONNX's test cases have them.
Array read_array(const Path& path);

/// Atomically. Initializers that together take more than `max_inline_bytes` go to `<path>.data`, since protobuf stops
/// at 2 GiB.
void write_graph(const Path& path, const Graph& graph, Index max_inline_bytes = Index{1900} << 20U);

}  // namespace lamina::onnx
