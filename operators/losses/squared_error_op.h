#pragma once

#include <lamina/framework/operator/pointwise_operator.h>

namespace lamina {

/// From predictions and targets, each element's squared difference.
class SquaredErrorOp final : public PointwiseOperator {
public:
    [[nodiscard]] std::string_view type() const override { return "squared_error"; }
    [[nodiscard]] std::vector<TensorSpec> output_specs() const override {
        return {{"terms", input_shape(), Element::Wide}};
    }
    [[nodiscard]] Symbol value(const Operands& x) const override { return error(x) * error(x); }

    [[nodiscard]] Symbol input_delta(const Operands& x, size_t input) const override {
        return (input == 0 ? 2 : -2) * error(x) * x.delta;
    }

protected:
    void configure() override { require_inputs(2); }

private:
    static Symbol error(const Operands& x) { return x.inputs[0] - x.inputs[1]; }
};

}  // namespace lamina
