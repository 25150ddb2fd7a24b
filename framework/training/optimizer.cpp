#include <lamina/framework/core/fail.h>
#include <lamina/framework/device/context.h>
#include <lamina/framework/training/loss_scaler.h>
#include <lamina/framework/training/optimizer.h>
#include <lamina/framework/training/update.h>

#include <cmath>

namespace lamina {

Symbol& Update::state() {
    const Tensor& tensor = storage_.emplace_back(Tensor::zeros(weights_->shape, weights_->type, weights_->device));
    return states_.emplace_back(&tensor, Symbol::element(&tensor)).second;
}

Optimizer::Optimizer(const OptimizerDefinition& definition, const Objective& objective, const Network& network,
                     const std::vector<Tensor>& gradients, const LossScaler* scaler)
    : name_(definition.type()),
      regularization_(objective.regularization),
      retention_(objective.gradient_retention),
      learning_rate_(Tensor::zeros({1}, DataType::F64, network.execution().device)),
      step_count_(Tensor::zeros({1}, DataType::F64, network.execution().device)) {
    const auto unless_skipped = [&](const Symbol& updated, const Symbol& old) {
        return scaler ? where(scaler->finite(), updated, old) : updated;
    };

    for (size_t group = 0; group < gradients.size(); ++group) {
        const auto& [master, working, is_frozen] = network.store().groups()[group];
        if (is_frozen) continue;
        Sweep& sweep = sweeps_.emplace_back(Sweep{.size = master.size()});

        Update update(&master, states_);
        update.weight = Symbol::element(&master);
        update.gradient = Symbol::element(&gradients[group]);
        if (scaler) update.gradient = update.gradient * (1 / scaler->scale());
        update.step = Symbol::scalar(&step_count_) + 1;
        update.rate_ = Symbol::scalar(&learning_rate_);
        regularize(update, sweep);
        definition.build(update);
        copy(TensorView::of(&update.initial_rate_, {1}), learning_rate_);

        for (const auto& [tensor, value] : update.states_)
            sweep.store(tensor, unless_skipped(value, Symbol::element(tensor)));
        const Symbol weight = unless_skipped(update.weight, Symbol::element(&master));
        sweep.store(&master, weight);
        if (working.data != master.data) sweep.store(&working, weight);
    }
    if (sweeps_.empty()) sweeps_.emplace_back();
    sweeps_.back().accumulate(&step_count_, unless_skipped(1, 0));
    if (scaler) scaler->adapt(sweeps_.back());
}

void Optimizer::regularize(Update& update, Sweep& sweep) {
    const auto [l1, l2, divisor] = regularization_;
    const Symbol& weight = update.weight;
    Symbol& gradient = update.gradient;
    const auto penalize = [&](std::deque<Tensor>& penalties, const Symbol& penalty, const Symbol& slope) {
        sweep.store_channels(&penalties.emplace_back(Tensor::zeros({1}, DataType::F64, step_count_.device)), penalty);
        gradient = gradient + slope;
    };

    if (divisor != 1) gradient = gradient * (1 / divisor);
    if (l1 != 0) penalize(l1_penalties_, l1 * sum(abs(weight)), l1 * sign_of(weight));
    if (l2 != 0) penalize(l2_penalties_, l2 / 2 * sum(weight * weight), l2 * weight);
    if (retention_ == 0) return;
    Symbol& previous = update.state();
    previous = gradient = gradient + retention_ * previous;
}

void Optimizer::report_penalties(Metrics& metrics, Context& context) const {
    const auto add = [&](std::optional<double>& total, const std::deque<Tensor>& penalties) {
        for (const Tensor& penalty : penalties) total = total.value_or(0) + context.read<double>(penalty);
    };
    add(metrics.l1_penalty, l1_penalties_);
    add(metrics.l2_penalty, l2_penalties_);
}

Index Optimizer::bytes() const {
    Index total = 0;
    for (const Tensor& state : states_) total += state.bytes();
    return total;
}

void Optimizer::set_learning_rate(double rate, Context& context) {
    if (!std::isfinite(rate) || rate < 0) fail("the learning rate must be a finite number from 0 up, not {}", rate);
    context.copy(&rate, learning_rate_.data, sizeof rate);
}

Index Optimizer::step_count(Context& context) const { return std::llround(context.read<double>(step_count_)); }

}  // namespace lamina
