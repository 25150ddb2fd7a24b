#pragma once

#include <lamina/framework/kernel/kernel.h>
#include <lamina/framework/objective/loss.h>

namespace lamina {

class LossScaler;
class Optimizer;

/// 1 for each term whose prediction is right.
Symbol hits_of(const Loss& loss, const Node& node);

/// The delta of each term. A mean of weighted terms still has to divide it by the sum of the weights.
double slope_of(const Loss& loss, const Node& node, const Portion& portion);

/// What a plan does with the terms of its losses: it adds them to the metrics, and gives them their deltas.
class LossSteps {
public:
    /// All empty unless the plan trains.
    struct Uses {
        const Optimizer* optimizer = nullptr;
        const LossScaler* scaler = nullptr;
        bool is_by_sample = false;  ///< The caller then gives the deltas.
        bool runs_whole_steps = false;
    };

    LossSteps(PlanBuilder& plan, const Uses& uses) : plan_(plan), uses_(uses) {}

    /// Before kernels are chosen. A delta that depends on the batch waits for `add_reduction`.
    void give_known_delta(const Loss& loss, const Node& node);

    /// Adds the loss's sums to `sweep`, and that to the plan.
    void add_reduction(const Loss& loss, const Node& node, Sweep sweep);

    /// A first delta of the backward pass, times the loss scale if there is one.
    [[nodiscard]] Symbol scaled(const Symbol& delta) const;

private:
    void give_delta(const Node& node, const Symbol& slope);

    PlanBuilder& plan_;
    Uses uses_;
};

}  // namespace lamina
