#pragma once

#include <lamina/framework/operator/operator.h>

namespace lamina {

/// Gives each group of channels in a sample a mean of 0 and a variance of 1. If it is affine, it then scales and shifts
/// each channel.
class GroupNormOp final : public Operator {
public:
    // Positions among the parameters.
    static constexpr size_t weight = 0;
    static constexpr size_t bias = 1;

    // Positions among the outputs. A group's statistics are repeated for each of its channels.
    static constexpr size_t saved_mean = 1;
    static constexpr size_t saved_inverse_deviation = 2;

    explicit GroupNormOp(Index groups = 1, double epsilon = 1e-5, bool affine = true)
        : groups_(groups), epsilon_(epsilon), affine_(affine) {}

    [[nodiscard]] Index groups() const { return groups_; }
    [[nodiscard]] double epsilon() const { return epsilon_; }
    [[nodiscard]] bool is_affine() const { return affine_; }
    [[nodiscard]] Index channels() const { return input_shape().back(); }
    [[nodiscard]] Index group_width() const { return channels() / groups_; }

    /// How many values each channel has in a sample.
    [[nodiscard]] Index rows() const { return input_shape().size() / channels(); }

    [[nodiscard]] std::string_view type() const override { return "group_norm"; }
    [[nodiscard]] bool keeps_samples_apart(bool /*is_training*/) const override { return true; }
    [[nodiscard]] std::vector<TensorSpec> output_specs() const override;
    [[nodiscard]] std::vector<TensorSpec> parameter_specs() const override;
    [[nodiscard]] BackwardReads backward_reads() const override { return {.output = false}; }

    void forward_propagate(ForwardPropagation& forward, size_t layer, bool is_training) const override;
    void back_propagate(ForwardPropagation& forward, BackPropagation& backward, size_t layer) const override;

protected:
    void fields(Fields& fields) override;
    void configure() override;

private:
    Index groups_;
    double epsilon_;
    bool affine_;
};

}  // namespace lamina
