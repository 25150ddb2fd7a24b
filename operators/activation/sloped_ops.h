#pragma once

// Activations made of two straight lines through the origin.

#include <lamina/framework/operator/pointwise_operator.h>

namespace lamina {

/// x where it is positive, and otherwise `slope` times x.
class LeakyOp final : public PointwiseOperator {
public:
    explicit LeakyOp(double slope = 0.01) : slope_(slope) {}

    [[nodiscard]] double slope() const { return slope_; }

    [[nodiscard]] std::string_view type() const override { return "leaky_relu"; }
    [[nodiscard]] Symbol value(const Operands& x) const override;
    [[nodiscard]] Symbol input_delta(const Operands& x, size_t input) const override;

protected:
    void fields(Fields& fields) override { fields.optional("slope", slope_); }

private:
    double slope_;
};

/// The same with a learned slope for each channel. `slopes` is their shape in files.
class PReluOp final : public PointwiseOperator {
public:
    explicit PReluOp(const Shape& slopes = {1}, double initial = 0.25) : slopes_(slopes), initial_(initial) {}

    [[nodiscard]] std::string_view type() const override { return "prelu"; }
    [[nodiscard]] std::vector<TensorSpec> parameter_specs() const override;
    [[nodiscard]] Symbol value(const Operands& x) const override;
    [[nodiscard]] Symbol input_delta(const Operands& x, size_t input) const override;
    void sum_gradients(const Operands& x, Sweep& sweep) const override;

protected:
    void fields(Fields& fields) override;
    void configure() override;

private:
    Shape slopes_;
    double initial_;
};

/// For each channel, a learned slope `above` a fixed, random threshold, and another `below` or at it.
class ThresholdOp final : public PointwiseOperator {
public:
    explicit ThresholdOp(const Shape& slopes = {1}) : slopes_(slopes) {}

    [[nodiscard]] std::string_view type() const override { return "threshold"; }
    [[nodiscard]] std::vector<TensorSpec> parameter_specs() const override;
    [[nodiscard]] std::vector<TensorSpec> state_specs() const override;
    [[nodiscard]] Symbol value(const Operands& x) const override { return slope(x) * x.input(); }
    [[nodiscard]] Symbol input_delta(const Operands& x, size_t /*input*/) const override { return slope(x) * x.delta; }
    void sum_gradients(const Operands& x, Sweep& sweep) const override;

protected:
    void fields(Fields& fields) override { fields.required("slopes", slopes_, positive_count); }
    void configure() override;

private:
    static constexpr size_t below = 0, above = 1;

    [[nodiscard]] Comparison is_above(const Operands& x) const { return x.input() > per_channel(state(0)); }
    [[nodiscard]] Symbol slope(const Operands& x) const;

    Shape slopes_;
};

}  // namespace lamina
