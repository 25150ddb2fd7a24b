#pragma once

#include <lamina/operators/pooling/pool_base.h>

namespace lamina {

/// Reverse pooling: the transpose of an average pooling or, for a maximum, each value put back at its winner.
/// The second input of a maximum holds the winners of a pooling with the same window.
class UnpoolOp final : public PoolBase {
public:
    /// Without a `size`, the output is the smallest that pools back to the input.
    explicit UnpoolOp(const PoolRule& rule = {}, Window window = {}, Axes size = {})
        : PoolBase(rule), window_(std::move(window)), size_(std::move(size)) {}

    [[nodiscard]] std::string_view type() const override { return "unpool"; }
    [[nodiscard]] bool reverses() const override { return true; }
    [[nodiscard]] bool accepts(size_t input, Element type) const override {
        return type == (input == 0 ? Element::Compute : winner_type());
    }
    void check_producer(size_t input, const Operator& producer) const override;
    [[nodiscard]] std::vector<TensorSpec> output_specs() const override;
    [[nodiscard]] BackwardReads backward_reads() const override { return {.inputs = rule().is_max(), .output = false}; }

    void forward_propagate(ForwardPropagation& forward, size_t layer, bool is_training) const override;
    void back_propagate(ForwardPropagation& forward, BackPropagation& backward, size_t layer) const override;

protected:
    void fields(Fields& fields) override;
    void configure() override;

private:
    [[nodiscard]] TensorRef winners(const ForwardPropagation& forward, size_t layer) const;

    Window window_;
    Axes size_;
};

}  // namespace lamina
