#pragma once

#include <lamina/framework/formula/sweep.h>
#include <lamina/framework/network/network.h>

#include <deque>

namespace lamina {

/// An update rule applied to a network: its state, and one sweep for each group of parameters.
class Optimizer {
public:
    Optimizer(const OptimizerDefinition& definition, const Network& network, const std::vector<Tensor>& gradients);
    Optimizer(const Optimizer&) = delete;
    Optimizer& operator=(const Optimizer&) = delete;

    [[nodiscard]] const std::string& name() const { return name_; }
    [[nodiscard]] const std::vector<Sweep>& sweeps() const { return sweeps_; }
    [[nodiscard]] Index bytes() const;

    void set_learning_rate(double rate, Context& context);
    [[nodiscard]] Index step_count(Context& context) const;

private:
    std::string name_;
    Tensor learning_rate_;
    Tensor step_count_;
    std::deque<Tensor> states_;
    std::vector<Sweep> sweeps_;
};

}  // namespace lamina
