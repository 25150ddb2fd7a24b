#pragma once

#include <lamina/framework/operator/operator.h>
#include <lamina/operators/linear/linear_pass.h>

namespace lamina {

/// An operator that is linear in its input and in its one parameter, the weight.
class LinearOp : public Operator {
public:
    /// How many inputs each output weighs.
    [[nodiscard]] Index fan_in() const { return weight_shape().without_first().size(); }

    /// Whether the weight is one matrix, applied to each row of the input.
    [[nodiscard]] virtual bool is_product() const = 0;

    [[nodiscard]] std::vector<TensorSpec> parameter_specs() const override {
        return {{.name = "weight", .shape = weight_shape(), .initializer = Initializer::for_fan_in(fan_in())}};
    }

    [[nodiscard]] BackwardReads backward_reads() const final { return {.output = false}; }

    void forward_propagate(ForwardPropagation& forward, size_t layer, bool /*is_training*/) const final {
        run({LinearPass::Kind::Forward, &get_input(forward, layer), &parameter(0), &get_output(forward, layer)});
    }

    void back_propagate(ForwardPropagation& forward, BackPropagation& backward, size_t layer) const final {
        const TensorView& delta = get_output_delta(backward, layer);
        run({LinearPass::Kind::Gradient, &get_input(forward, layer), &gradient(0), &delta});
        if (const TensorView& input_delta = get_input_delta(backward, layer); !input_delta.empty())
            run({LinearPass::Kind::InputDelta, &input_delta, &parameter(0), &delta});
    }

protected:
    [[nodiscard]] virtual Shape weight_shape() const = 0;
    virtual void run(const LinearPass& pass) const = 0;
};

}  // namespace lamina
