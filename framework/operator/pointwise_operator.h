#pragma once

#include <lamina/framework/formula/sweep.h>
#include <lamina/framework/operator/operator.h>
#include <lamina/framework/ranks/portion.h>

#include <optional>
#include <vector>

namespace lamina {

/// What a pointwise operator's formulas may use.
struct Operands {
    std::vector<Symbol> inputs{};
    Symbol output{};  ///< In the backward pass.
    Symbol delta{};   ///< Of the output; in the backward pass.
    Symbol random{};  ///< Uniform in [0, 1): new at each training step, and the same in both of its passes.

    TensorRef first_input = nullptr;  ///< For an operator that `measures`; null unless it is sure to be in memory.
    std::vector<TensorRef> saved{};   ///< The outputs after the first.
    Index rows = 0;                   ///< How many elements each channel has.
    bool is_training = false;

    /// Set if an operator that `measures` is to measure the batch of all the ranks, with `sum_over_ranks`.
    std::optional<Index> rows_of_all_ranks{};

    [[nodiscard]] const Symbol& input() const { return inputs.front(); }
};

/// An operator given by formulas, whose inputs and output have one shape. It needs no kernels: it runs on every device
/// and in every precision, and the plan fuses it with its pointwise neighbours.
class PointwiseOperator : public Operator {
public:
    [[nodiscard]] virtual Symbol value(const Operands& x) const = 0;
    [[nodiscard]] virtual Symbol input_delta(const Operands& x, size_t input) const = 0;

    /// Stores each parameter's gradient, as a sum for each channel.
    virtual void sum_gradients(const Operands& /*x*/, Sweep& /*sweep*/) const {}

    /// Whether an element depends on the rest of its channel. If so, `measure` has a pass of its own before `value`,
    /// and `input_delta` has one after `sum_gradients`, whose results it may read.
    [[nodiscard]] virtual bool measures() const { return false; }
    virtual void measure(const Operands& /*x*/, Sweep& /*sweep*/) const {}

    [[nodiscard]] std::optional<Index> cached_width() const override { return 0; }
    [[nodiscard]] bool keeps_samples_apart(bool is_training) const override { return !is_training || !measures(); }

    /// Whether anything reads what `sum_gradients` stores.
    [[nodiscard]] bool needs_gradients() const { return !is_frozen() || measures(); }

    void forward_propagate(ForwardPropagation& forward, size_t layer, bool is_training) const final;
    void back_propagate(ForwardPropagation& forward, BackPropagation& backward, size_t layer) const final;

    /// The operands of this operator in `layer`, all read from memory. `outputs` starts with the result.
    [[nodiscard]] Operands operands(std::span<const TensorRef> inputs, std::span<const TensorRef> outputs,
                                    TensorRef random_state, size_t layer, bool is_training,
                                    const Portion& portion = {}) const;

protected:
    /// A parameter or state with a value for each channel.
    static Symbol per_channel(const TensorView& tensor) { return Symbol::channel(&tensor); }

private:
    [[nodiscard]] Operands operands_in(const ForwardPropagation& forward, size_t layer, bool is_training) const;
};

}  // namespace lamina
