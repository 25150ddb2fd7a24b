#pragma once

#include <lamina/framework/formula/sweep.h>

#include <deque>

namespace lamina {

class Context;
class Criterion;

/// Adds up the gradients of several batches into the one that a single batch of all their samples would have. Whether
/// an update is due is a formula of values in device memory, so every step is the same step.
class Accumulator {
public:
    /// Without a criterion, the gradients are simply added. Throws if its losses would weight the batches differently.
    /// `usable` is 1 if the present batch's gradient is to count, and otherwise 0.
    Accumulator(Index batches, const Criterion* criterion, Symbol usable, Device device);
    Accumulator(const Accumulator&) = delete;
    Accumulator& operator=(const Accumulator&) = delete;

    /// Where the loss phase must store the divisor of the batch's mean; null if the loss is a sum.
    [[nodiscard]] TensorRef batch_weight() const { return averages_ ? &batch_weight_ : nullptr; }

    /// Makes `sweep` add a group's gradient. Returns the gradient so far for that sweep, and then for later ones.
    std::pair<Symbol, Symbol> add(Sweep& sweep, const Symbol& gradient, const TensorView& weights);

    /// These end the last sweep that adds, and the last of the update.
    void count_batch(Sweep& sweep) const;
    void end_step(Sweep& sweep) const;

    /// In between: 1 if the update is due, and otherwise 0.
    [[nodiscard]] Symbol is_due() const;

    /// Drops what is pending. From now on, the last batch of an epoch also brings an update.
    void begin_run(Index batches_per_epoch, Context& context);

    [[nodiscard]] std::vector<TensorView> state() const;

private:
    [[nodiscard]] Symbol share() const;
    [[nodiscard]] Symbol mean_of(const Symbol& sum, const Symbol& weight) const;
    [[nodiscard]] Comparison ends_epoch() const;
    [[nodiscard]] Comparison ends_group() const;

    Index batches_;
    bool averages_;
    Symbol usable_;
    Tensor batch_weight_;
    Tensor weight_;  // Of the batches in the sums.
    Tensor done_in_group_;
    Tensor done_in_epoch_;
    Tensor batches_per_epoch_;
    std::deque<Tensor> sums_;
};

}  // namespace lamina
