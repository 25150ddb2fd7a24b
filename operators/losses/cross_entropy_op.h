#pragma once

#include <lamina/framework/operator/operator.h>

namespace lamina {

/// From logits and labels, each row's -log softmax(logits)[label]; and 1 where the label is the row's first maximum.
class CrossEntropyOp final : public Operator {
public:
    [[nodiscard]] std::string_view type() const override { return "cross_entropy"; }
    [[nodiscard]] std::vector<TensorSpec> output_specs() const override;
    [[nodiscard]] BackwardReads backward_reads() const override { return {.output = false}; }

    void forward_propagate(ForwardPropagation& forward, size_t layer, bool is_training) const override;
    void back_propagate(ForwardPropagation& forward, BackPropagation& backward, size_t layer) const override;

protected:
    void configure() override;
};

}  // namespace lamina
