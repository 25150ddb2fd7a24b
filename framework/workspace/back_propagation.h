#pragma once

#include <lamina/framework/objective/objective.h>
#include <lamina/framework/schedule/report.h>
#include <lamina/framework/workspace/forward_propagation.h>

#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace lamina {

class Loss;
class LossScaler;
class Optimizer;

/// The workspace for training: gradients, deltas and the optimizer's state. It joins a ForwardPropagation, which must
/// outlive it, and the two then share one plan and one arena. A step is
///
///     forward.propagate(inputs, Mode::Training);
///     backward.compute_loss(targets);
///     backward.propagate();
///     backward.update();
///
/// On the GPU, none of these waits for the device.
class BackPropagation {
public:
    BackPropagation(Network& network, ForwardPropagation& forward, const Objective& objective);
    ~BackPropagation();
    BackPropagation(const BackPropagation&) = delete;
    BackPropagation& operator=(const BackPropagation&) = delete;

    /// Adds the batch to the metrics. Takes targets for each loss, in the objective's order.
    void compute_loss(std::span<const TensorView> targets);
    void compute_loss(const TensorView& targets) { compute_loss({&targets, 1}); }

    /// After `compute_loss`: a loss before its reduction and weight. On the host, valid until the next call.
    TensorView loss_terms(size_t position = 0);

    /// The same, reduced within each sample.
    std::vector<double> sample_losses(size_t position = 0);

    /// Overwrites the gradients: from the loss or, without one, from a delta for each output.
    ///
    /// If the objective is `by_sample`, takes for each loss a weight for each of its `sample_losses`, or for each of
    /// its `loss_terms`, and gives the gradients of that weighted sum.
    void propagate(std::span<const TensorView> output_deltas = {});
    void propagate(const TensorView& output_delta) { propagate({&output_delta, 1}); }

    /// With accumulation, changes the weights only when an update is due.
    void update();

    /// Starts the schedule, and makes the last batch of each epoch end an accumulation.
    void begin_run(Index epochs, Index batches_per_epoch);

    /// Over the batches since the last reset. Waits for the device.
    [[nodiscard]] Metrics metrics() const;
    void reset_metrics();

    /// The rate that the schedule multiplies.
    void set_learning_rate(double rate);

    /// That of the last update, schedule included. Waits for the device.
    [[nodiscard]] double learning_rate() const;

    /// How many updates the device has made, not counting those that loss scaling skipped.
    [[nodiscard]] Index step_count() const;

    /// That of the next backward pass; 1 without loss scaling. Waits for the device.
    [[nodiscard]] double loss_scale() const;

    /// Host copies, named and laid out like the weights that are not frozen, without loss scale or regularization.
    [[nodiscard]] NamedTensors get_gradients() const;

    /// After `propagate`, if the objective asks for it: on the host, valid until the next batch.
    TensorView input_delta(size_t position = 0);

    /// Releases this workspace's GPU resources now, after which it cannot run. Does nothing on the CPU.
    void destroy_cuda();

    // For operators and plans.

    /// A layer's delta slots in the plan that is running.
    [[nodiscard]] std::span<const TensorRef> slots(size_t layer) const;
    [[nodiscard]] const Criterion* loss() const { return loss_.get(); }
    [[nodiscard]] const std::vector<Tensor>& gradients() const { return gradients_; }
    [[nodiscard]] const Optimizer* optimizer() const { return optimizer_.get(); }
    [[nodiscard]] const LossScaler* scaler() const { return scaler_.get(); }
    [[nodiscard]] bool is_by_sample() const { return by_sample_; }
    [[nodiscard]] bool wants_input_deltas() const { return wants_input_deltas_; }

    /// Of the gradients and the optimizer's state.
    [[nodiscard]] Index bytes() const;

    /// All that the optimizer and loss scaling carry from one step to the next, in device memory.
    [[nodiscard]] std::vector<TensorView> state() const;

    /// Points the network at this workspace's gradients and stream. Precedes each step.
    void claim_network();

private:
    /// The active plan, if it is this workspace's and `last` is the phase that it ran last.
    Plan& plan_after(Phase last, const char* call, const char* needed) const;
    void require_alive() const;
    [[nodiscard]] Optimizer& required_optimizer() const;

    /// Gives each of a loss's terms its part of its sample's weight.
    TensorView spread_over_terms(const TensorView& sample_weights, const Loss& loss);

    /// Divides gradients or deltas on the host by the scale that they were computed with.
    void unscale(const TensorView& values) const;

    Network& network_;
    ForwardPropagation& forward_;
    std::unique_ptr<Criterion> loss_;
    std::vector<Tensor> gradients_;
    std::unique_ptr<LossScaler> scaler_;
    std::unique_ptr<Optimizer> optimizer_;
    bool by_sample_;
    bool wants_input_deltas_;
    bool destroyed_ = false;
    std::vector<Tensor> host_input_deltas_;
    std::vector<Tensor> host_terms_;
    std::vector<double> term_weights_;
};

}  // namespace lamina
