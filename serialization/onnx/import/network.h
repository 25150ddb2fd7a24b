#pragma once

#include <lamina/serialization/onnx/graph.h>
#include <lamina/serialization/onnx/import.h>

namespace lamina::onnx::importing {

/// `origin` names the graph in the errors of later steps.
Blueprint blueprint_of(const Graph& graph, const AxisSizes& sizes = {}, const std::string& origin = "the graph");

}  // namespace lamina::onnx::importing
