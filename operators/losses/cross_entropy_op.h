#pragma once

#include <lamina/framework/core/numbers.h>
#include <lamina/framework/operator/operator.h>

namespace lamina {

/// From logits and labels, each row's -log softmax(logits)[label]; and 1 where the label is the row's first maximum.
///
/// Smoothing moves that share of the target from the label to all classes evenly. Class weights multiply each class's
/// part of a term, and add a third output: the label's weight. So does ignoring padding, whose weight is 0.
class CrossEntropyOp final : public Operator {
public:
    explicit CrossEntropyOp(Numbers class_weights = {}, double smoothing = 0, bool ignores_padding = false)
        : class_weights_(std::move(class_weights)), smoothing_(smoothing), ignores_padding_(ignores_padding) {}

    [[nodiscard]] const std::vector<double>& class_weights() const { return class_weights_; }
    [[nodiscard]] double smoothing() const { return smoothing_; }
    [[nodiscard]] bool ignores_padding() const { return ignores_padding_; }

    [[nodiscard]] std::string_view type() const override { return "cross_entropy"; }
    [[nodiscard]] bool keeps_samples_apart(bool /*is_training*/) const override { return true; }
    [[nodiscard]] std::vector<TensorSpec> output_specs() const override;
    [[nodiscard]] std::optional<IntegerRange> integers(size_t input) const override;
    [[nodiscard]] BackwardReads backward_reads() const override { return {.output = false}; }

    void forward_propagate(ForwardPropagation& forward, size_t layer, bool is_training) const override;
    void back_propagate(ForwardPropagation& forward, BackPropagation& backward, size_t layer) const override;

protected:
    void fields(Fields& fields) override;
    void configure() override;

private:
    [[nodiscard]] double weight_of(Index label) const { return class_weights_.empty() ? 1 : class_weights_[label]; }

    Numbers class_weights_;
    double smoothing_;
    bool ignores_padding_;
    std::vector<double> smoothed_;  ///< The part of the weighted target that each class gets whatever the label.
};

}  // namespace lamina
