#include <lamina/framework/core/fail.h>
#include <lamina/framework/plan/plan.h>
#include <lamina/framework/training/dataset.h>
#include <lamina/framework/training/loss.h>
#include <lamina/framework/training/optimizer.h>
#include <lamina/framework/workspace/back_propagation.h>
#include <lamina/framework/workspace/counters.h>

namespace lamina {

BackPropagation::BackPropagation(Network& network, ForwardPropagation& forward, const Objective& objective)
    : network_(network),
      forward_(forward),
      loss_(objective.loss ? std::make_unique<Loss>(*objective.loss, network) : nullptr),
      gradients_(network.store().make_gradients()),
      wants_input_deltas_(objective.input_deltas),
      host_input_deltas_(network.graph().inputs().size()) {
    if (&forward.network() != &network) fail("the ForwardPropagation belongs to another network");
    if (forward.backward_) fail("the ForwardPropagation has a BackPropagation already; give this one its own");
    if (objective.optimizer) optimizer_ = std::make_unique<Optimizer>(*objective.optimizer, network, gradients_);
    forward.backward_ = this;
}

BackPropagation::~BackPropagation() {
    forward_.forget(this);
    if (loss_) forward_.forget(loss_.get());
    forward_.backward_ = nullptr;
}

void BackPropagation::destroy_cuda() {
    if (network_.execution().device != Device::Cuda) return;
    forward_.forget(this);
    optimizer_.reset();
    gradients_.clear();
    destroyed_ = true;
}

void BackPropagation::require_alive() const {
    if (destroyed_) fail("this workspace's GPU resources were released by destroy_cuda; make a new one");
}

void BackPropagation::claim_network() {
    require_alive();
    network_.store().wait_for_users(&forward_.context());
    network_.store().link_gradients(gradients_);
    network_.store().note_writer(forward_.context_);
}

// Each phase overwrites what the one before it left, so none can be repeated or skipped.
Plan& BackPropagation::plan_after(Phase last, const char* call, const char* needed) const {
    require_alive();
    Plan* plan = forward_.active_;
    if (!plan || plan->request().backward != this || plan->last_phase_run() != last)
        fail("{} must come directly after {}", call, needed);
    return *plan;
}

void BackPropagation::compute_loss(const TensorView& targets) {
    if (!loss_) fail("compute_loss needs a loss in the objective");
    Plan& plan = plan_after(Phase::Forward, "compute_loss", "a forward pass in Mode::Training");
    loss_->check(targets, plan.request().batch_size);
    forward_.upload(targets, *plan.ports().targets);
    plan.run(Phase::Loss, Phase::Loss);
}

void BackPropagation::propagate(std::span<const TensorView> output_deltas) {
    Plan& plan = loss_ ? plan_after(Phase::Loss, "the backward pass", "compute_loss")
                       : plan_after(Phase::Forward, "the backward pass", "a forward pass in Mode::Training");
    const std::vector<TensorRef>& ports = plan.ports().output_deltas;
    if (output_deltas.size() != ports.size())
        fail("the backward pass takes {} output delta(s) here, not {}", ports.size(), output_deltas.size());
    for (size_t i = 0; i < ports.size(); ++i) {
        if (!fits(output_deltas[i].shape, ports[i]->shape))
            fail("the delta of output {} is shaped {} instead of {}", i, to_string(output_deltas[i].shape),
                 to_string(ports[i]->shape));
        forward_.upload(output_deltas[i], *ports[i]);
    }
    plan.run(Phase::Backward, Phase::Backward);
}

Optimizer& BackPropagation::required_optimizer() const {
    require_alive();
    if (!optimizer_) fail("there is no optimizer in the objective");
    return *optimizer_;
}

void BackPropagation::update() {
    std::ignore = required_optimizer();
    plan_after(Phase::Backward, "update", "the backward pass").run(Phase::Update, Phase::Update);
}

Metrics BackPropagation::metrics() const { return forward_.counters().metrics(loss_ && loss_->classifies()); }

void BackPropagation::reset_metrics() { forward_.counters().reset_metrics(); }

void BackPropagation::set_learning_rate(double rate) {
    required_optimizer().set_learning_rate(rate, forward_.context());
}

Index BackPropagation::step_count() const { return required_optimizer().step_count(forward_.context()); }

NamedTensors BackPropagation::get_gradients() const {
    require_alive();
    forward_.context().synchronize();
    return network_.store().get_gradients(gradients_);
}

TensorView BackPropagation::input_delta(size_t position) {
    if (!wants_input_deltas_) fail("input_delta needs input_deltas in the objective");
    if (position >= host_input_deltas_.size()) fail("the network has no input {}", position);
    const Phase last = forward_.active_plan().last_phase_run() == Phase::Update ? Phase::Update : Phase::Backward;
    const Plan& plan = plan_after(last, "input_delta", "the backward pass or the update");
    return forward_.download(*plan.ports().input_deltas[position], host_input_deltas_[position]);
}

std::span<const TensorRef> BackPropagation::slots(size_t layer) const {
    return forward_.active_plan().delta_slots(layer);
}

Index BackPropagation::bytes() const {
    Index total = optimizer_ ? optimizer_->bytes() : 0;
    for (const Tensor& gradient : gradients_) total += gradient.bytes();
    return total;
}

}  // namespace lamina
