#include <lamina/framework/core/fail.h>
#include <lamina/framework/kernel/counters.h>
#include <lamina/framework/network/input_checks.h>
#include <lamina/framework/objective/criterion.h>
#include <lamina/framework/objective/loss_scaler.h>
#include <lamina/framework/objective/optimizer.h>
#include <lamina/framework/workspace/back_propagation.h>
#include <lamina/framework/workspace/plan.h>

#include <algorithm>

namespace lamina {

BackPropagation::BackPropagation(Network& network, ForwardPropagation& forward, const Objective& objective)
    : network_(network),
      forward_(forward),
      loss_(objective.loss.empty() ? nullptr : std::make_unique<Criterion>(objective.loss, network)),
      gradients_(network.store().make_gradients()),
      by_sample_(objective.by_sample),
      wants_input_deltas_(objective.input_deltas),
      host_input_deltas_(network.graph().inputs().size()),
      host_terms_(objective.loss.size()) {
    objective.check();
    if (&forward.network() != &network) fail("the ForwardPropagation belongs to another network");
    if (forward.backward_) fail("the ForwardPropagation has a BackPropagation already; give this one its own");

    // Only updates adapt the scale, so without an optimizer a default one could overflow for ever.
    if (objective.loss_scaling || (objective.optimizer && network.execution().precision == Precision::Fp16))
        scaler_ = std::make_unique<LossScaler>(objective.loss_scaling.value_or(LossScaling{}), network, gradients_);
    if (objective.optimizer)
        optimizer_ = std::make_unique<Optimizer>(*objective.optimizer, objective, network, gradients_, loss_.get(),
                                                 scaler_.get());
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
    scaler_.reset();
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
    network_.store().note_change();
}

// Each phase overwrites what the one before it left, so none can be repeated or skipped.
Plan& BackPropagation::plan_after(Phase last, const char* call, const char* needed) const {
    require_alive();
    Plan* plan = forward_.active_;
    if (!plan || plan->request().backward != this || plan->last_phase_run() != last)
        fail("{} must come directly after {}", call, needed);
    return *plan;
}

void BackPropagation::compute_loss(std::span<const TensorView> targets) {
    if (!loss_) fail("compute_loss needs a loss in the objective");
    Plan& plan = plan_after(Phase::Forward, "compute_loss", "a forward pass in Mode::Training");
    const std::vector<TensorRef>& ports = plan.ports().targets;
    if (targets.size() != ports.size())
        fail("compute_loss takes {} tensor(s) of targets, one for each loss, not {}", ports.size(), targets.size());
    for (size_t i = 0; i < ports.size(); ++i) {
        loss_->check(i, targets[i], plan.request().batch_size);
        forward_.upload(targets[i], *ports[i]);
    }
    plan.run(Phase::Loss, Phase::Loss);
}

TensorView BackPropagation::loss_terms(size_t position) {
    if (position >= host_terms_.size()) fail("the objective has no loss {}", position);
    const Phase last = std::max(forward_.active_plan().last_phase_run().value_or(Phase::Loss), Phase::Loss);
    const Plan& plan = plan_after(last, "reading a batch's losses", "compute_loss, the backward pass or the update");
    return forward_.download(*plan.ports().loss_terms.at(position), host_terms_[position]);
}

std::vector<double> BackPropagation::sample_losses(size_t position) {
    const std::vector<double> terms = loss_terms(position).to_vector<double>();
    const Loss& loss = loss_->losses()[position];
    std::vector<double> losses(terms.size() / loss.term_count());
    for (size_t i = 0; i < terms.size(); ++i) losses[i / loss.term_count()] += terms[i] * loss.share_of_sample();
    return losses;
}

TensorView BackPropagation::spread_over_terms(const TensorView& sample_weights, const Loss& loss) {
    const Index samples = sample_weights.size();
    const Index count = loss.term_count();
    if (!sample_weights.data) fail("the samples' weights have a null pointer for their data");
    term_weights_.resize(samples * count);
    copy(sample_weights, TensorView::of(term_weights_.data(), {samples}));
    // From the end, so that each weight is read before its place is taken.
    for (Index sample = samples; sample-- > 0;)
        std::fill_n(&term_weights_[sample * count], count, term_weights_[sample] * loss.share_of_sample());
    return TensorView::of(term_weights_.data(), {samples * count});
}

void BackPropagation::propagate(std::span<const TensorView> output_deltas) {
    Plan& plan = loss_ ? plan_after(Phase::Loss, "the backward pass", "compute_loss")
                       : plan_after(Phase::Forward, "the backward pass", "a forward pass in Mode::Training");
    const std::vector<TensorRef>& ports = plan.ports().output_deltas;
    if (output_deltas.size() != ports.size())
        fail("the backward pass takes {} {} here, not {}", ports.size(),
             by_sample_ ? "tensor(s) of weights" : "output delta(s)", output_deltas.size());
    for (size_t i = 0; i < ports.size(); ++i) {
        TensorView delta = output_deltas[i];
        if (by_sample_ && delta.size() == plan.request().batch_size)
            delta = spread_over_terms(delta, loss_->losses()[i]);
        if (!fits(delta.shape, ports[i]->shape))
            fail("the {} {} is shaped {} instead of {}{}", by_sample_ ? "weighting of loss" : "delta of output", i,
                 to_string(delta.shape), to_string(ports[i]->shape), by_sample_ ? ", or one for each sample" : "");
        forward_.upload(delta, *ports[i]);
    }
    plan.run(Phase::Backward, Phase::Backward);
}

Optimizer& BackPropagation::required_optimizer() const {
    require_alive();
    if (!optimizer_) fail("there is no optimizer in the objective");
    return *optimizer_;
}

void BackPropagation::update() {
    if (required_optimizer().awaits_run()) fail("a schedule needs the length of the run; call begin_run first");
    plan_after(Phase::Backward, "update", "the backward pass").run(Phase::Update, Phase::Update);
}

void BackPropagation::begin_run(Index epochs, Index batches_per_epoch) {
    required_optimizer().begin_run(epochs, batches_per_epoch, forward_.context());
}

Metrics BackPropagation::metrics() const {
    const Counters& counters = forward_.counters();
    if (!loss_) forward_.context().synchronize();
    Metrics metrics = loss_ ? loss_->metrics(counters) : Metrics{};
    if (optimizer_) optimizer_->report_penalties(metrics, forward_.context());
    return metrics;
}

void BackPropagation::reset_metrics() { forward_.counters().reset_metrics(); }

void BackPropagation::set_learning_rate(double rate) {
    required_optimizer().set_learning_rate(rate, forward_.context());
}

double BackPropagation::learning_rate() const { return required_optimizer().last_learning_rate(forward_.context()); }

Index BackPropagation::step_count() const { return required_optimizer().step_count(forward_.context()); }

double BackPropagation::loss_scale() const {
    require_alive();
    return scaler_ ? scaler_->next_scale(forward_.context()) : 1;
}

void BackPropagation::unscale(const TensorView& values) const {
    if (!scaler_) return;
    const double scale = scaler_->scale_of_gradients(forward_.context());
    with_scalar_of(values, [&]<class T>(T) {
        for (T& value : values.values<T>()) value /= static_cast<T>(scale);
    });
}

NamedTensors BackPropagation::get_gradients() const {
    require_alive();
    forward_.context().synchronize();
    NamedTensors gradients = network_.store().get_gradients(gradients_);
    for (const NamedTensor& gradient : gradients) unscale(gradient.tensor);
    return gradients;
}

TensorView BackPropagation::input_delta(size_t position) {
    if (!wants_input_deltas_) fail("input_delta needs input_deltas in the objective");
    if (position >= host_input_deltas_.size()) fail("the network has no input {}", position);
    const Phase last = forward_.active_plan().last_phase_run() == Phase::Update ? Phase::Update : Phase::Backward;
    const Plan& plan = plan_after(last, "input_delta", "the backward pass or the update");
    const TensorView delta = forward_.download(*plan.ports().input_deltas[position], host_input_deltas_[position]);
    unscale(delta);
    return delta;
}

std::span<const TensorRef> BackPropagation::slots(size_t layer) const {
    return forward_.active_plan().delta_slots(layer);
}

std::vector<TensorView> BackPropagation::state() const {
    std::vector<TensorView> views = required_optimizer().state();
    if (scaler_) std::ranges::copy(scaler_->state(), std::back_inserter(views));
    return views;
}

Index BackPropagation::bytes() const {
    Index total = optimizer_ ? optimizer_->bytes() : 0;
    for (const Tensor& gradient : gradients_) total += gradient.bytes();
    return total;
}

}  // namespace lamina
