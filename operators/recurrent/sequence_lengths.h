#pragma once

// For operators whose inputs are a sequence, [steps, features], and optionally its length.

#include <lamina/framework/core/fail.h>
#include <lamina/framework/operator/operator.h>

#include <algorithm>

namespace lamina {

inline void check_sequence_inputs(const std::vector<Shape>& shapes) {
    if (shapes.empty() || shapes.size() > 2)
        fail("takes a sequence and optionally its length, but is given {} inputs", shapes.size());
    if (shapes[0].rank() != 2) fail("takes a sequence shaped [steps, features], not {}", to_string(shapes[0]));
    if (shapes.size() == 2 && shapes[1] != Shape{1})
        fail("its second input is the sequence's length, which is shaped [1], not {}", to_string(shapes[1]));
}

/// For `Operator::integers`.
inline std::optional<IntegerRange> length_range(const Operator& op, size_t input) {
    return input == 1 ? std::optional(IntegerRange{0, op.input_shape()[0]}) : std::nullopt;
}

/// Null if every sequence is whole.
inline TensorRef lengths_among(std::span<const TensorRef> inputs) { return inputs.size() > 1 ? inputs[1] : nullptr; }

/// Of tensors on the host.
inline int length_of(std::span<const TensorRef> inputs, Index sample) {
    const auto steps = static_cast<int>(inputs[0]->shape[1]);
    const TensorRef lengths = lengths_among(inputs);
    return lengths ? std::clamp(static_cast<const std::int32_t*>(lengths->data)[sample], 0, steps) : steps;
}

}  // namespace lamina
