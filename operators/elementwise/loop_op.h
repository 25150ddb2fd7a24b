#pragma once

#include <lamina/framework/operator/operator.h>
#include <lamina/framework/tensor/strided/loop.h>

#include <functional>

namespace lamina {

/// An operator whose passes are strided loops. It needs no kernels of its own.
class LoopOp : public Operator {
public:
    using Tensors = std::span<const TensorRef>;
    using Visit = std::function<void(const strided::Loop&)>;

    [[nodiscard]] virtual strided::Loop forward_loop(Tensors inputs, TensorRef output) const = 0;

    /// Visits the loops that write `input_deltas`, of which those that are not wanted are null.
    virtual void backward_loops(Tensors inputs, TensorRef delta, Tensors input_deltas, const Visit& visit) const = 0;

    /// Whether a loop would merely copy the delta to that input.
    [[nodiscard]] virtual bool passes_delta(size_t /*input*/) const { return false; }

    void forward_propagate(ForwardPropagation& forward, size_t layer, bool is_training) const final;
    void back_propagate(ForwardPropagation& forward, BackPropagation& backward, size_t layer) const final;
};

}  // namespace lamina
