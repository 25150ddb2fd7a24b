#pragma once

#include <lamina/framework/operator/pointwise_operator.h>
#include <lamina/operators/linear/parameter_style.h>

namespace lamina {

/// Adds a learned value to each channel.
class BiasOp final : public PointwiseOperator {
public:
    /// `fan_in` is that of the product before it, and sets the initial range.
    explicit BiasOp(Index fan_in = 1, ParameterStyle style = {}) : fan_in_(fan_in), style_(std::move(style)) {}

    [[nodiscard]] std::string_view type() const override { return "bias"; }

    [[nodiscard]] std::vector<TensorSpec> parameter_specs() const override {
        return {style_.applied_to({"bias", {input_shape().back()}, Element::Wide, Initializer::for_fan_in(fan_in_)})};
    }

    [[nodiscard]] Symbol value(const Operands& x) const override { return x.input() + per_channel(parameter(0)); }
    [[nodiscard]] Symbol input_delta(const Operands& x, size_t /*input*/) const override { return x.delta; }
    void sum_gradients(const Operands& x, Sweep& sweep) const override {
        sweep.store_channels(&gradient(0), sum(x.delta));
    }

protected:
    void fields(Fields& fields) override { fields.required("fan_in", fan_in_, positive_count); }

private:
    Index fan_in_;
    ParameterStyle style_;
};

}  // namespace lamina
