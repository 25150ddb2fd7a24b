#pragma once

#include <lamina/framework/formula/sweep.h>
#include <lamina/framework/network/network.h>
#include <lamina/framework/objective/objective.h>

#include <deque>

namespace lamina {

/// Dynamic loss scaling as formulas on values in device memory, so that a captured step needs no word from the host.
class LossScaler {
public:
    LossScaler(const LossScaling& settings, const Network& network, const std::vector<Tensor>& gradients);
    LossScaler(const LossScaler&) = delete;
    LossScaler& operator=(const LossScaler&) = delete;

    /// What the backward pass multiplies its first deltas by.
    [[nodiscard]] Symbol scale() const { return Symbol::scalar(&scale_); }

    /// These end the backward pass, and look for gradients that are not finite.
    [[nodiscard]] const std::vector<Sweep>& checks() const { return checks_; }

    /// After the checks: whether they found none.
    [[nodiscard]] Comparison finite() const { return found_ <= 0; }

    /// Makes the update's last sweep set the scale for the next step.
    void adapt(Sweep& sweep) const;

    // These wait for the device.
    [[nodiscard]] double next_scale(Context& context) const;
    [[nodiscard]] double scale_of_gradients(Context& context) const;

    /// What carries over from one step to the next.
    [[nodiscard]] std::vector<TensorView> state() const { return {scale_, good_steps_}; }

private:
    LossScaling settings_;
    Tensor scale_;
    Tensor scale_of_gradients_;
    Tensor good_steps_;
    std::deque<Tensor> findings_;  ///< For each check: 0, or NaN.
    Symbol found_;
    std::vector<Sweep> checks_;
};

}  // namespace lamina
