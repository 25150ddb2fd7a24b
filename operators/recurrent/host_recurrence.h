#pragma once

#include <lamina/operators/recurrent/recurrent_op.h>

namespace lamina {

/// The passes of a RecurrentOp on the CPU. Threads share out the samples, and each takes its own through all the steps.
struct HostRecurrence {
    const RecurrentOp& op;
    std::span<const TensorRef> inputs;
    std::span<const TensorRef> outputs;

    // For a sequence that is computed in parts.
    TensorRef cache = nullptr;
    Index first_position = 0;

    void forward(bool is_training) const;

    /// Uses up what `forward` saved. `input_delta` may be null.
    void backward(const TensorView& output_delta, TensorRef input_delta) const;
};

}  // namespace lamina
