#pragma once

#include <lamina/framework/formula/sweep.h>
#include <lamina/framework/network/network.h>
#include <lamina/framework/objective/metrics.h>
#include <lamina/framework/objective/objective.h>

#include <deque>
#include <memory>

namespace lamina {

class Accumulator;
class Criterion;
class LossScaler;

/// An update rule applied to a network: its state, and one sweep for each group of parameters that learns. Accumulation
/// and clipping by norm put one more for each group before those.
class Optimizer {
public:
    /// With a scaler, the update unscales the gradients, and changes nothing unless they are finite.
    Optimizer(const OptimizerDefinition& definition, const Objective& objective, const Network& network,
              const std::vector<Tensor>& gradients, const Criterion* criterion, const LossScaler* scaler);
    ~Optimizer();
    Optimizer(const Optimizer&) = delete;
    Optimizer& operator=(const Optimizer&) = delete;

    [[nodiscard]] const std::string& name() const { return name_; }
    [[nodiscard]] const std::vector<Sweep>& sweeps() const { return sweeps_; }
    [[nodiscard]] Index bytes() const;

    /// Whether updating a weight takes more than its own gradient in this batch: with clipping by norm, accumulation
    /// or loss scaling. If not, there is one sweep for each group, and they may be split and reordered at will.
    [[nodiscard]] bool needs_other_gradients() const { return needs_other_gradients_; }

    /// Where the loss phase must store the divisor of the batch's mean; null if nothing reads it.
    [[nodiscard]] TensorRef batch_weight() const;

    /// Starts the schedule and the accumulation afresh.
    void begin_run(Index epochs, Index batches_per_epoch, Context& context);
    [[nodiscard]] bool awaits_run() const { return awaits_run_; }

    /// The rate that the schedule multiplies.
    void set_learning_rate(double rate, Context& context);

    // These wait for the device.
    [[nodiscard]] double last_learning_rate(Context& context) const;
    [[nodiscard]] Index step_count(Context& context) const;

    /// Adds those of the last update.
    void report_penalties(Metrics& metrics, Context& context) const;

    /// All that carries over from one step to the next, in device memory.
    [[nodiscard]] std::vector<TensorView> state() const;

private:
    /// A group of parameters that learns.
    struct Learner {
        size_t group;
        Symbol gradient;
    };

    const Tensor& new_scalar();
    [[nodiscard]] Symbol scheduled_rate(const RateSchedule& schedule, Precision precision) const;

    /// Adds the sweeps that must end before any weight changes, and gives the learners their resulting gradients.
    void accumulate_and_clip(std::vector<Learner>& learners, const ParameterStore& store, double largest_norm);

    /// Turns the gradient into the one that the rule sees.
    void regularize(Update& update, Sweep& sweep, const Objective& objective);

    std::string name_;
    Device device_;
    Index batches_per_update_;
    bool needs_other_gradients_;
    bool is_scheduled_;
    bool awaits_run_;
    std::deque<Tensor> scalars_;
    std::deque<Tensor> states_;
    std::deque<Tensor> masks_;  // Layers that lead to no loss stay as they are, and pay no penalty.
    const Tensor& learning_rate_ = new_scalar();
    const Tensor& last_rate_ = new_scalar();
    const Tensor& step_count_ = new_scalar();
    const Tensor& steps_before_run_ = new_scalar();
    const Tensor& steps_per_epoch_ = new_scalar();
    const Tensor& epochs_ = new_scalar();
    std::vector<TensorRef> l1_penalties_;  // For each group.
    std::vector<TensorRef> l2_penalties_;
    std::unique_ptr<Accumulator> accumulator_;
    std::vector<Sweep> sweeps_;
};

}  // namespace lamina
