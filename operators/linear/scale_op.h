#pragma once

#include <lamina/framework/operator/pointwise_operator.h>

namespace lamina {

/// Multiplies each channel by a learned value.
class ScaleOp final : public PointwiseOperator {
public:
    explicit ScaleOp(double initial = 1) : initial_(initial) {}

    [[nodiscard]] std::string_view type() const override { return "scale"; }

    [[nodiscard]] std::vector<TensorSpec> parameter_specs() const override {
        return {{"weight", {input_shape().back()}, Element::Wide, Initializer::constant(initial_)}};
    }

    [[nodiscard]] Symbol value(const Operands& x) const override { return x.input() * per_channel(parameter(0)); }
    [[nodiscard]] Symbol input_delta(const Operands& x, size_t /*input*/) const override {
        return x.delta * per_channel(parameter(0));
    }
    void sum_gradients(const Operands& x, Sweep& sweep) const override {
        sweep.store_channels(&gradient(0), sum(x.delta * x.input()));
    }

protected:
    void fields(Fields& fields) override { fields.required("initial", initial_); }

private:
    double initial_;
};

}  // namespace lamina
