#pragma once

#include <lamina/framework/operator/pointwise_operator.h>

namespace lamina {

/// The sum of inputs of one shape.
class AddOp final : public PointwiseOperator {
public:
    [[nodiscard]] std::string_view type() const override { return "add"; }
    [[nodiscard]] Symbol value(const Operands& x) const override;
    [[nodiscard]] Symbol input_delta(const Operands& x, size_t /*input*/) const override { return x.delta; }

protected:
    void configure() override;
};

}  // namespace lamina
