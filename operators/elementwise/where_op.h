#pragma once

#include <lamina/framework/core/fail.h>
#include <lamina/framework/operator/pointwise_operator.h>

namespace lamina {

/// The second input where the first is positive, and elsewhere the third.
class WhereOp final : public PointwiseOperator {
public:
    [[nodiscard]] std::string_view type() const override { return "where"; }
    [[nodiscard]] Symbol value(const Operands& x) const override {
        return where(x.input() > 0, x.inputs[1], x.inputs[2]);
    }
    [[nodiscard]] Symbol input_delta(const Operands& x, size_t input) const override {
        return where(x.input() > 0, input == 1 ? x.delta : 0, input == 2 ? x.delta : 0);
    }

protected:
    void configure() override {
        require_inputs(3);
        for (const Shape& shape : input_shapes())
            if (shape != input_shape())
                fail("takes inputs of one shape, not {} and {}", to_string(input_shape()), to_string(shape));
    }
};

}  // namespace lamina
