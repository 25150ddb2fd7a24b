#pragma once

#include <lamina/framework/operator/operator.h>

namespace lamina {

/// Softmax along the last axis.
class SoftmaxOp final : public Operator {
public:
    [[nodiscard]] std::string_view type() const override { return "softmax"; }
    [[nodiscard]] bool keeps_samples_apart(bool /*is_training*/) const override { return true; }
    [[nodiscard]] bool gives_probabilities() const override { return true; }
    [[nodiscard]] BackwardReads backward_reads() const override { return {.inputs = false}; }

    void forward_propagate(ForwardPropagation& forward, size_t layer, bool is_training) const override;
    void back_propagate(ForwardPropagation& forward, BackPropagation& backward, size_t layer) const override;
};

/// The softmax of each row, for host tensors of floats or doubles. The two may be the same.
void softmax(const TensorView& logits, const TensorView& probabilities);

}  // namespace lamina
