#pragma once

#include <lamina/framework/operator/operator.h>

namespace lamina {

/// (x - mean) / sqrt(variance + epsilon) * weight + bias, with the statistics of each row. Unless it is centred, the
/// mean counts as 0, which makes it RMS norm. It keeps each row's mean and the inverse of that root.
class LayerNormOp final : public Operator {
public:
    explicit LayerNormOp(double epsilon = 1e-5, bool is_centred = true, bool has_bias = true)
        : epsilon_(epsilon), is_centred_(is_centred), has_bias_(has_bias) {}

    [[nodiscard]] double epsilon() const { return epsilon_; }
    [[nodiscard]] bool is_centred() const { return is_centred_; }
    [[nodiscard]] bool has_bias() const { return has_bias_; }

    [[nodiscard]] std::string_view type() const override { return "layer_norm"; }
    [[nodiscard]] bool keeps_samples_apart(bool /*is_training*/) const override { return true; }
    [[nodiscard]] std::vector<TensorSpec> output_specs() const override;
    [[nodiscard]] std::vector<TensorSpec> parameter_specs() const override;
    [[nodiscard]] BackwardReads backward_reads() const override { return {.output = false}; }
    [[nodiscard]] std::optional<Index> cached_width() const override { return 0; }

    void forward_propagate(ForwardPropagation& forward, size_t layer, bool is_training) const override;
    void back_propagate(ForwardPropagation& forward, BackPropagation& backward, size_t layer) const override;

protected:
    void fields(Fields& fields) override;

private:
    double epsilon_;
    bool is_centred_;
    bool has_bias_;
};

}  // namespace lamina
