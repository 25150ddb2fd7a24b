#pragma once

#include <lamina/framework/operator/operator.h>
#include <lamina/framework/tensor/strided/loop.h>

namespace lamina {

/// An operator whose result, and each of whose input deltas, is one strided loop. It needs no kernels of its own.
class LoopOp : public Operator {
public:
    [[nodiscard]] virtual strided::Loop forward_loop(std::span<const TensorRef> inputs, TensorRef output) const = 0;
    [[nodiscard]] virtual strided::Loop backward_loop(std::span<const TensorRef> inputs, TensorRef delta, size_t input,
                                                      TensorRef input_delta) const = 0;

    /// Whether that loop would merely copy the delta.
    [[nodiscard]] virtual bool passes_delta(size_t /*input*/) const { return false; }

    void forward_propagate(ForwardPropagation& forward, size_t layer, bool is_training) const final;
    void back_propagate(ForwardPropagation& forward, BackPropagation& backward, size_t layer) const final;
};

}  // namespace lamina
