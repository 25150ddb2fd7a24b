#pragma once

#include <lamina/serialization/onnx/import/call.h>

namespace lamina::onnx::importing {

/// By the name of each operator that is supported.
const Translators& translators();

/// Works through the nodes that the outputs need, and gives those outputs. One error lists all that is wrong.
Values translate(const Graph& graph, Builder& builder, const Values& inputs);

}  // namespace lamina::onnx::importing
