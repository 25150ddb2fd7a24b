#pragma once

#include <lamina/framework/core/numbers.h>
#include <lamina/framework/operator/pointwise_operator.h>

#include <array>

namespace lamina {

/// An operator with two fixed numbers for each channel. They start as its settings say, and are kept as its state.
class FixedPairOperator : public PointwiseOperator {
public:
    [[nodiscard]] std::vector<TensorSpec> state_specs() const override;
    void set_parameters_random(std::uint64_t seed) override;
    void set_parameters_glorot(std::uint64_t seed) override { set_parameters_random(seed); }

protected:
    struct Setting {
        const char* name;
        Numbers values;
    };

    FixedPairOperator(Setting first, Setting second) : settings_{std::move(first), std::move(second)} {}

    void fields(Fields& fields) override;
    void configure() override;

    [[nodiscard]] double setting(size_t position, Index channel) const {
        return settings_.at(position).values.of_channel(channel);
    }

private:
    std::array<Setting, 2> settings_;
};

/// (x - offset) / scale; or the inverse, x * scale + offset.
class ScalingOp final : public FixedPairOperator {
public:
    explicit ScalingOp(bool inverse = false, Numbers offset = 0, Numbers scale = 1)
        : FixedPairOperator({"offset", std::move(offset)}, {"scale", std::move(scale)}), inverse_(inverse) {}

    [[nodiscard]] std::string_view type() const override { return inverse_ ? "unscaling" : "scaling"; }
    [[nodiscard]] BackwardReads backward_reads() const override { return {.inputs = false, .output = false}; }

    [[nodiscard]] Symbol value(const Operands& x) const override;
    [[nodiscard]] Symbol input_delta(const Operands& x, size_t /*input*/) const override { return x.delta * factor(); }

protected:
    void configure() override;

private:
    [[nodiscard]] Symbol factor() const { return inverse_ ? per_channel(state(1)) : 1 / per_channel(state(1)); }

    bool inverse_;
};

/// Clamps to [lower, upper]. The gradient passes where x is within them, ends included.
class BoundingOp final : public FixedPairOperator {
public:
    explicit BoundingOp(Numbers lower = 0, Numbers upper = 1)
        : FixedPairOperator({"lower", std::move(lower)}, {"upper", std::move(upper)}) {}

    [[nodiscard]] std::string_view type() const override { return "bounding"; }
    [[nodiscard]] Symbol value(const Operands& x) const override;
    [[nodiscard]] Symbol input_delta(const Operands& x, size_t input) const override;

protected:
    void configure() override;
};

}  // namespace lamina
