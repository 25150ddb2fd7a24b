#pragma once

#include <lamina/serialization/onnx/import/call.h>

namespace lamina::onnx::importing {

/// If this MatMul weighs values by the softmax of scores, and dense layers gave the queries, keys and values, leaves an
/// `attention` layer in `Builder::attentions` for the next product to complete. Gives the same tensor as `result`.
Value recognise_attention(Call& call, const Value& result);

}  // namespace lamina::onnx::importing
