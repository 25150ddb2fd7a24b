#pragma once

#include <lamina/framework/operator/pointwise_operator.h>

#include <functional>
#include <string>

namespace lamina {

/// One element's loss, and its derivative by the prediction.
struct LossTerm {
    Symbol value;
    Symbol slope;
};

using LossFormula = std::function<LossTerm(const Symbol& prediction, const Symbol& target)>;

/// From predictions and targets, each element's loss. Its type is the loss's name.
class PointwiseLossOp final : public PointwiseOperator {
public:
    PointwiseLossOp(std::string name, LossFormula formula) : name_(std::move(name)), formula_(std::move(formula)) {}

    [[nodiscard]] std::string_view type() const override { return name_; }
    [[nodiscard]] std::vector<TensorSpec> output_specs() const override {
        return {{"terms", input_shape(), Element::Wide}};
    }
    [[nodiscard]] Symbol value(const Operands& x) const override { return term(x).value; }

    /// The targets are constants.
    [[nodiscard]] Symbol input_delta(const Operands& x, size_t input) const override {
        return input == 0 ? term(x).slope * x.delta : 0;
    }

protected:
    void configure() override { require_inputs(2); }

private:
    [[nodiscard]] LossTerm term(const Operands& x) const { return formula_(x.inputs[0], x.inputs[1]); }

    std::string name_;
    LossFormula formula_;
};

}  // namespace lamina
