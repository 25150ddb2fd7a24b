#pragma once

#include <lamina/framework/formula/symbol.h>

#include <deque>

namespace lamina {

/// One step for one weight, which an optimizer's `build` writes as a formula by assigning to `weight` and its states.
class Update {
public:
    Symbol weight;
    Symbol gradient;
    Symbol step;  ///< From 1.

    /// The current rate, which starts at `initial` and which the trainer may change.
    const Symbol& learning_rate(double initial) {
        initial_rate_ = initial;
        return rate_;
    }

    /// A further value that is kept for each weight between steps, starting at zero.
    Symbol& state();

private:
    friend class Optimizer;

    Update(TensorRef weights, std::deque<Tensor>& storage) : weights_(weights), storage_(storage) {}

    TensorRef weights_;
    std::deque<Tensor>& storage_;
    std::deque<std::pair<TensorRef, Symbol>> states_;
    Symbol rate_;
    double initial_rate_ = 0;
};

}  // namespace lamina
