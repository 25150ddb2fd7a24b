#pragma once

#include <lamina/framework/operator/operator.h>

namespace lamina {

/// Makes each sample a vector, in the order of memory.
class FlattenOp final : public Operator {
public:
    /// Registers the kernel that does so with no copy, on any device.
    static void register_view_kernel();

    [[nodiscard]] std::string_view type() const override { return "flatten"; }
    [[nodiscard]] std::vector<TensorSpec> output_specs() const override { return {{.shape = {input_shape().size()}}}; }
    [[nodiscard]] BackwardReads backward_reads() const override { return {.inputs = false, .output = false}; }

    void forward_propagate(ForwardPropagation& forward, size_t layer, bool is_training) const override;
    void back_propagate(ForwardPropagation& forward, BackPropagation& backward, size_t layer) const override;
};

}  // namespace lamina
