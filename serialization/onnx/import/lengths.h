#pragma once

#include <lamina/serialization/onnx/import/call.h>

namespace lamina::onnx::importing {

/// If the node ends what Lamina's export writes for an embedding's lengths, or for pooling within them, its result.
std::optional<Value> recognise_lengths(Call& call);

}  // namespace lamina::onnx::importing
