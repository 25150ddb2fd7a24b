#pragma once

#include <lamina/framework/operator/operator.h>
#include <lamina/operators/linear/linear_pass.h>

namespace lamina {

/// An operator that is linear in its input and in its one parameter, the weight.
class LinearOp : public Operator {
public:
    /// How many inputs each output weighs; for a transposed operator, as in PyTorch, the reverse.
    [[nodiscard]] Index fan_in() const { return weight_shape().without_first().size(); }

    /// Whether the weight is one matrix, applied to each row of the input.
    [[nodiscard]] virtual bool is_product() const = 0;

    /// Whether the operator applies its weight backwards, from the weight's first axis to its last.
    [[nodiscard]] virtual bool is_transposed() const { return false; }

    /// One of the operator's passes, as kernels compute it. `input` and `output` may stand for their deltas.
    [[nodiscard]] LinearPass pass(LinearPass::Kind kind, TensorRef input, TensorRef output) const {
        const LinearPass plain{kind, input, kind == LinearPass::Kind::Gradient ? &gradient(0) : &parameter(0), output};
        return is_transposed() ? plain.transposed() : plain;
    }

    [[nodiscard]] std::vector<TensorSpec> parameter_specs() const override {
        return {{.name = "weight", .shape = weight_shape(), .initializer = Initializer::for_fan_in(fan_in())}};
    }

    [[nodiscard]] BackwardReads backward_reads() const final { return {.output = false}; }
    [[nodiscard]] bool keeps_samples_apart(bool /*is_training*/) const override { return true; }

    void forward_propagate(ForwardPropagation& forward, size_t layer, bool /*is_training*/) const final {
        run(pass(LinearPass::Kind::Forward, &get_input(forward, layer), &get_output(forward, layer)));
    }

    void back_propagate(ForwardPropagation& forward, BackPropagation& backward, size_t layer) const final {
        const TensorView& delta = get_output_delta(backward, layer);
        if (!is_frozen()) run(pass(LinearPass::Kind::Gradient, &get_input(forward, layer), &delta));
        if (const TensorView& input_delta = get_input_delta(backward, layer); !input_delta.empty())
            run(pass(LinearPass::Kind::InputDelta, &input_delta, &delta));
    }

protected:
    [[nodiscard]] virtual Shape weight_shape() const = 0;
    virtual void run(const LinearPass& pass) const = 0;
};

}  // namespace lamina
