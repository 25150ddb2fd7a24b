#pragma once

#include <lamina/framework/operator/pointwise_operator.h>

namespace lamina {

/// Batch normalisation of each channel, over all the other axes.
///
/// A training batch with one value for each channel has no variance. It is normalised by the running statistics, as in
/// inference, and leaves them unchanged. So is every batch if the operator is frozen.
class BatchNormOp final : public PointwiseOperator {
public:
    // Positions among the parameters, the states and the saved outputs.
    static constexpr size_t weight = 0, bias = 1;
    static constexpr size_t running_mean = 0, running_variance = 1;
    static constexpr size_t saved_mean = 0, saved_inverse_deviation = 1;

    explicit BatchNormOp(double epsilon = 1e-5, double momentum = 0.1) : epsilon_(epsilon), momentum_(momentum) {}

    [[nodiscard]] double epsilon() const { return epsilon_; }
    [[nodiscard]] double momentum() const { return momentum_; }

    [[nodiscard]] std::string_view type() const override { return "batch_norm"; }
    [[nodiscard]] std::vector<TensorSpec> output_specs() const override;
    [[nodiscard]] std::vector<TensorSpec> parameter_specs() const override;
    [[nodiscard]] std::vector<TensorSpec> state_specs() const override;

    /// 1 / sqrt(variance + epsilon), of the batch or of the running statistics.
    [[nodiscard]] Symbol inverse_deviation(const Operands& x) const;

    [[nodiscard]] bool measures() const override { return !is_frozen(); }
    void measure(const Operands& x, Sweep& sweep) const override;
    [[nodiscard]] Symbol value(const Operands& x) const override;
    void sum_gradients(const Operands& x, Sweep& sweep) const override;
    [[nodiscard]] Symbol input_delta(const Operands& x, size_t input) const override;

protected:
    void fields(Fields& fields) override;

private:
    [[nodiscard]] bool uses_batch(const Operands& x) const {
        return x.is_training && x.rows_of_all_ranks.value_or(x.rows) > 1 && !is_frozen();
    }

    [[nodiscard]] Symbol centered(const Operands& x) const;

    double epsilon_;
    double momentum_;
};

}  // namespace lamina
