#pragma once

#include <lamina/framework/operator/operator.h>

namespace lamina {

/// Gives each token id its row of the weight: zeros for padding, and NaN for an id that was never checked and has none.
/// The second output is the number of positions up to a sample's last token.
class EmbeddingOp final : public Operator {
public:
    explicit EmbeddingOp(Index vocabulary = 1, Index features = 1, double deviation = 1)
        : vocabulary_(vocabulary), features_(features), deviation_(deviation) {}

    [[nodiscard]] std::string_view type() const override { return "embedding"; }
    [[nodiscard]] bool keeps_samples_apart(bool /*is_training*/) const override { return true; }
    [[nodiscard]] std::optional<IntegerRange> integers(size_t /*input*/) const override {
        return IntegerRange{padding_id, vocabulary_ - 1};
    }
    [[nodiscard]] std::vector<TensorSpec> output_specs() const override;
    [[nodiscard]] std::vector<TensorSpec> parameter_specs() const override {
        return {{.name = "weight", .shape = {vocabulary_, features_}}};
    }
    [[nodiscard]] BackwardReads backward_reads() const override { return {.output = false}; }
    [[nodiscard]] std::optional<Index> cached_width() const override { return 0; }

    void set_parameters_random(std::uint64_t seed) override;
    void set_parameters_glorot(std::uint64_t seed) override { set_parameters_random(seed); }
    void forward_propagate(ForwardPropagation& forward, size_t layer, bool is_training) const override;
    void back_propagate(ForwardPropagation& forward, BackPropagation& backward, size_t layer) const override;

protected:
    void fields(Fields& fields) override;

private:
    Index vocabulary_;
    Index features_;
    double deviation_;
};

/// First weights for a table of rows, the same in every precision.
Tensor normal_rows(const Shape& shape, std::uint64_t seed, double deviation);

}  // namespace lamina
