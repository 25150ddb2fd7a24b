#pragma once

#include <lamina/framework/operator/pointwise_operator.h>
#include <lamina/operators/activation/activation.h>

namespace lamina {

/// Its type is the activation's name.
class ActivationOp final : public PointwiseOperator {
public:
    ActivationOp(std::string name, ActivationFormula formula) : name_(std::move(name)), formula_(std::move(formula)) {}

    [[nodiscard]] std::string_view type() const override { return name_; }
    [[nodiscard]] Symbol value(const Operands& x) const override { return formula_.value(x.input()); }

    [[nodiscard]] Symbol input_delta(const Operands& x, size_t /*input*/) const override {
        return formula_.delta(x.input(), x.output, x.delta);
    }

private:
    std::string name_;
    ActivationFormula formula_;
};

void register_builtin_activations();

}  // namespace lamina
