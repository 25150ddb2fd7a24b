#pragma once

// Operations on ONNX's tensors, from which the operators are put together. Those that move elements also take
// constants. The others need at least one operand that is computed.

#include <lamina/operators/pooling/pool_method.h>
#include <lamina/serialization/onnx/import/builder.h>

namespace lamina::onnx::importing {

/// `count` entries of an axis, `step` apart, from `start` on.
Value slice(Builder& builder, const Value& x, size_t axis, Index start, Index count, Index step = 1);

/// The entries of an axis that `indices` list.
Value pick(Builder& builder, const Value& x, size_t axis, const Integers& indices);

Value concat(Builder& builder, Values parts, size_t axis);
Value expand(Builder& builder, const Value& x, const Integers& extents);

/// Applies an elementwise layer that broadcasts its inputs.
Value combine(Builder& builder, const LayerDefinition& layer, const Values& operands);

Value plus(Builder& builder, const Value& a, const Value& b);
Value times(Builder& builder, const Value& a, const Value& b);
Value times(Builder& builder, const Value& x, double factor);
Value minus(Builder& builder, const Value& a, const Value& b);
Value activate(Builder& builder, const Value& x, const std::string& function);

/// `then` where `test` is positive.
Value choose(Builder& builder, const Value& test, const Value& then, const Value& otherwise);

/// The mean or maximum along the axes, each of which stays with an extent of 1.
Value reduce(Builder& builder, const Value& x, const Order& axes, PoolMethod method);

}  // namespace lamina::onnx::importing
