#pragma once

#include <lamina/framework/formula/sweep.h>
#include <lamina/framework/network/network.h>
#include <lamina/framework/training/objective.h>
#include <lamina/framework/workspace/metrics.h>

#include <deque>

namespace lamina {

class LossScaler;

/// An update rule applied to a network: its state, and one sweep for each group of parameters that learns.
class Optimizer {
public:
    /// With a scaler, the update unscales the gradients, and changes nothing unless they are finite.
    Optimizer(const OptimizerDefinition& definition, const Objective& objective, const Network& network,
              const std::vector<Tensor>& gradients, const LossScaler* scaler);
    Optimizer(const Optimizer&) = delete;
    Optimizer& operator=(const Optimizer&) = delete;

    [[nodiscard]] const std::string& name() const { return name_; }
    [[nodiscard]] const std::vector<Sweep>& sweeps() const { return sweeps_; }
    [[nodiscard]] Index bytes() const;

    void set_learning_rate(double rate, Context& context);
    [[nodiscard]] Index step_count(Context& context) const;

    /// Adds those of the last update.
    void report_penalties(Metrics& metrics, Context& context) const;

private:
    /// Turns the gradient into the one that the rule sees.
    void regularize(Update& update, Sweep& sweep);

    std::string name_;
    Regularization regularization_;
    double retention_;
    Tensor learning_rate_;
    Tensor step_count_;
    std::deque<Tensor> states_;
    std::deque<Tensor> l1_penalties_;  // For each sweep.
    std::deque<Tensor> l2_penalties_;
    std::vector<Sweep> sweeps_;
};

}  // namespace lamina
