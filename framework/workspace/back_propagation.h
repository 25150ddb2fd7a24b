#pragma once

#include <lamina/framework/plan/report.h>
#include <lamina/framework/workspace/forward_propagation.h>

#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace lamina {

class Optimizer;

struct Objective {
    std::optional<LossDefinition> loss{};            ///< Without one, the caller supplies the outputs' deltas.
    std::optional<OptimizerDefinition> optimizer{};  ///< Without one, there is no `update`.
    bool input_deltas = false;                       ///< Whether to carry the gradient to the network's inputs.
};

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

    /// Adds the batch to the metrics.
    void compute_loss(const TensorView& targets);

    /// Overwrites the gradients: from the loss or, without one, from a delta for each output.
    void propagate(std::span<const TensorView> output_deltas = {});
    void propagate(const TensorView& output_delta) { propagate({&output_delta, 1}); }

    void update();

    /// Over the batches since the last reset. Waits for the device.
    [[nodiscard]] Metrics metrics() const;
    void reset_metrics();

    void set_learning_rate(double rate);

    /// How many updates the device has made.
    [[nodiscard]] Index step_count() const;

    /// Host copies, named and laid out like the weights.
    [[nodiscard]] NamedTensors get_gradients() const;

    /// After `propagate`, if the objective asks for it: on the host, valid until the next batch.
    TensorView input_delta(size_t position = 0);

    /// Releases this workspace's GPU resources now, after which it cannot run. Does nothing on the CPU.
    void destroy_cuda();

    // For operators and plans.

    /// A layer's delta slots in the plan that is running.
    [[nodiscard]] std::span<const TensorRef> slots(size_t layer) const;
    [[nodiscard]] const Loss* loss() const { return loss_.get(); }
    [[nodiscard]] const Optimizer* optimizer() const { return optimizer_.get(); }
    [[nodiscard]] bool wants_input_deltas() const { return wants_input_deltas_; }

    /// Of the gradients and the optimizer's state.
    [[nodiscard]] Index bytes() const;

    /// Points the network at this workspace's gradients and stream. Precedes each step.
    void claim_network();

private:
    /// The active plan, if it is this workspace's and `last` is the phase that it ran last.
    Plan& plan_after(Phase last, const char* call, const char* needed) const;
    void require_alive() const;
    [[nodiscard]] Optimizer& required_optimizer() const;

    Network& network_;
    ForwardPropagation& forward_;
    std::unique_ptr<Loss> loss_;
    std::vector<Tensor> gradients_;
    std::unique_ptr<Optimizer> optimizer_;
    bool wants_input_deltas_;
    bool destroyed_ = false;
    std::vector<Tensor> host_input_deltas_;
};

}  // namespace lamina
