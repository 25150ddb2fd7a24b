#pragma once

#include <lamina/framework/operator/pointwise_operator.h>

namespace lamina {

/// The product of two inputs of one shape.
class MultiplyOp final : public PointwiseOperator {
public:
    [[nodiscard]] std::string_view type() const override { return "multiply"; }
    [[nodiscard]] Symbol value(const Operands& x) const override { return x.inputs[0] * x.inputs[1]; }

    [[nodiscard]] Symbol input_delta(const Operands& x, size_t input) const override {
        return x.delta * x.inputs[1 - input];
    }

protected:
    void configure() override;
};

}  // namespace lamina
