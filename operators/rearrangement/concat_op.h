#pragma once

#include <lamina/framework/operator/operator.h>

namespace lamina {

/// Joins its inputs along the last axis.
class ConcatOp final : public Operator {
public:
    [[nodiscard]] std::string_view type() const override { return "concat"; }
    [[nodiscard]] bool keeps_samples_apart(bool /*is_training*/) const override { return true; }
    [[nodiscard]] std::vector<TensorSpec> output_specs() const override;
    [[nodiscard]] BackwardReads backward_reads() const override { return {.inputs = false, .output = false}; }

    void forward_propagate(ForwardPropagation& forward, size_t layer, bool is_training) const override;
    void back_propagate(ForwardPropagation& forward, BackPropagation& backward, size_t layer) const override;

    /// Where an input's channels start in the output.
    [[nodiscard]] Index first_channel(size_t input) const;

protected:
    void configure() override;
};

}  // namespace lamina
