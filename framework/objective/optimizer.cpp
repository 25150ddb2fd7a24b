#include <lamina/framework/core/fail.h>
#include <lamina/framework/device/context.h>
#include <lamina/framework/objective/accumulator.h>
#include <lamina/framework/objective/idle_layers.h>
#include <lamina/framework/objective/loss_scaler.h>
#include <lamina/framework/objective/optimizer.h>
#include <lamina/framework/objective/update.h>

#include <cmath>
#include <limits>

namespace lamina {
namespace {

void write(Context& context, const Tensor& scalar, double value) { context.copy(&value, scalar.data, sizeof value); }

Symbol unless_idle(const Tensor& mask, const Symbol& value, const Symbol& otherwise) {
    return mask.empty() ? value : where(Symbol::element(&mask) > 0, value, otherwise);
}

}  // namespace

Symbol& Update::state() {
    const Tensor& tensor = storage_.emplace_back(Tensor::zeros(weights_->shape, weights_->type, weights_->device));
    return states_.emplace_back(&tensor, Symbol::element(&tensor)).second;
}

Optimizer::Optimizer(const OptimizerDefinition& definition, const Objective& objective, const Network& network,
                     const std::vector<Tensor>& gradients, const Criterion* criterion, const LossScaler* scaler)
    : name_(definition.type()),
      device_(network.execution().device),
      batches_per_update_(objective.accumulation),
      needs_other_gradients_(scaler || objective.accumulation > 1 || objective.clipping.norm > 0),
      is_scheduled_(objective.schedule != RateSchedule{}),
      awaits_run_(is_scheduled_) {
    std::vector<Learner> learners;
    for (size_t i = 0; i < gradients.size(); ++i) {
        Symbol gradient = Symbol::element(&gradients[i]);
        if (scaler) gradient = gradient * (1 / scaler->scale());
        if (const double divisor = objective.regularization.batch_divisor; divisor != 1)
            gradient = gradient * (1 / divisor);
        if (!network.store().groups()[i].frozen) learners.push_back({i, gradient});
    }

    std::optional<Comparison> proceeds;
    if (scaler) proceeds = scaler->finite();
    if (objective.accumulation > 1) {
        accumulator_ = std::make_unique<Accumulator>(objective.accumulation, objective.by_sample ? nullptr : criterion,
                                                     proceeds ? where(*proceeds, 1, 0) : 1, device_);
        proceeds = accumulator_->is_due() > 0;
    }
    const auto unless_skipped = [&](const Symbol& updated, const Symbol& old) {
        return proceeds ? where(*proceeds, updated, old) : updated;
    };
    accumulate_and_clip(learners, network.store(), objective.clipping.norm);

    const Symbol rate = scheduled_rate(objective.schedule, network.execution().precision);
    for (const auto& [group, gradient] : learners) {
        const Tensor& master = network.store().groups()[group].master;
        const Tensor& working = network.store().groups()[group].working;
        Sweep& sweep = sweeps_.emplace_back(Sweep{.size = master.size()});

        Update update(&master, states_);
        const Tensor& mask = masks_.emplace_back(mask_of_idle_layers(network, criterion, group));
        update.weight = unless_idle(mask, Symbol::element(&master), 0);
        update.gradient = gradient;
        update.step = Symbol::scalar(&step_count_) + 1;
        update.rate_ = rate;
        regularize(update, sweep, objective);
        definition.build(update);
        copy(TensorView::of(&update.initial_rate_, {1}), learning_rate_);

        for (const auto& [tensor, value] : update.states_)
            sweep.store(tensor, unless_skipped(value, Symbol::element(tensor)));
        const Symbol weight =
            unless_skipped(unless_idle(mask, update.weight, Symbol::element(&master)), Symbol::element(&master));
        sweep.store(&master, weight);
        if (working.data != master.data) sweep.store(&working, weight);
    }

    Sweep& last = learners.empty() ? sweeps_.emplace_back() : sweeps_.back();
    last.accumulate(&step_count_, unless_skipped(1, 0));
    if (is_scheduled_) last.store_channels(&last_rate_, rate);
    if (accumulator_) accumulator_->end_step(last);
    if (scaler) scaler->adapt(last);
}

Optimizer::~Optimizer() = default;

const Tensor& Optimizer::new_scalar() { return scalars_.emplace_back(Tensor::zeros({1}, DataType::F64, device_)); }

Symbol Optimizer::scheduled_rate(const RateSchedule& schedule, Precision precision) const {
    if (!is_scheduled_) return Symbol::scalar(&learning_rate_);
    const int digits =
        precision == Precision::Fp64 ? std::numeric_limits<double>::digits : std::numeric_limits<float>::digits;
    const Symbol done = Symbol::scalar(&step_count_) - Symbol::scalar(&steps_before_run_);
    return Symbol::scalar(&learning_rate_) *
           schedule.factor(done, Symbol::scalar(&steps_per_epoch_), Symbol::scalar(&epochs_), digits);
}

void Optimizer::accumulate_and_clip(std::vector<Learner>& learners, const ParameterStore& store, double largest_norm) {
    if (learners.empty() || (!accumulator_ && largest_norm == 0)) return;
    Symbol squared_norm = 0;
    for (auto& [group, gradient] : learners) {
        const Tensor& master = store.groups()[group].master;
        Sweep& sweep = sweeps_.emplace_back(Sweep{.size = master.size()});
        Symbol measured = gradient;
        if (accumulator_) std::tie(measured, gradient) = accumulator_->add(sweep, gradient, master);
        if (largest_norm == 0) continue;
        const Tensor& squares = new_scalar();
        sweep.store_channels(&squares, sum(measured * measured));
        squared_norm = squared_norm + Symbol::scalar(&squares);
    }
    if (accumulator_) accumulator_->count_batch(sweeps_.back());
    if (largest_norm == 0) return;

    const Symbol factor = largest_norm / (sqrt(squared_norm) + 1e-6);
    for (Learner& learner : learners) learner.gradient = learner.gradient * where(factor < 1, factor, 1);
}

void Optimizer::regularize(Update& update, Sweep& sweep, const Objective& objective) {
    const Symbol& weight = update.weight;
    Symbol& gradient = update.gradient;
    const auto penalize = [&](std::vector<TensorRef>& penalties, const Symbol& penalty, const Symbol& slope) {
        sweep.store_channels(penalties.emplace_back(&new_scalar()), penalty);
        gradient = gradient + slope;
    };

    if (const double limit = objective.clipping.value; limit > 0)
        gradient = where(gradient > limit, limit, where(gradient < -limit, -limit, gradient));
    if (const double l1 = objective.regularization.l1; l1 != 0)
        penalize(l1_penalties_, l1 * sum(abs(weight)), l1 * sign_of(weight));
    if (const double l2 = objective.regularization.l2; l2 != 0)
        penalize(l2_penalties_, l2 / 2 * sum(weight * weight), l2 * weight);
    if (objective.gradient_retention == 0) return;
    Symbol& previous = update.state();
    previous = gradient = gradient + objective.gradient_retention * previous;
}

void Optimizer::report_penalties(Metrics& metrics, Context& context) const {
    const auto add = [&](std::optional<double>& total, const std::vector<TensorRef>& penalties) {
        for (const TensorRef penalty : penalties) total = total.value_or(0) + context.read<double>(*penalty);
    };
    add(metrics.l1_penalty, l1_penalties_);
    add(metrics.l2_penalty, l2_penalties_);
}

std::vector<TensorView> Optimizer::state() const {
    std::vector<TensorView> views = accumulator_ ? accumulator_->state() : std::vector<TensorView>{};
    // The number of epochs is left to `begin_run`, so that a resumed run may have more.
    for (const Tensor& scalar : scalars_)
        if (&scalar != &epochs_) views.push_back(scalar);
    views.insert(views.end(), states_.begin(), states_.end());
    return views;
}

Index Optimizer::bytes() const {
    Index total = 0;
    for (const TensorView& view : state()) total += view.bytes();
    return total;
}

TensorRef Optimizer::batch_weight() const { return accumulator_ ? accumulator_->batch_weight() : nullptr; }

void Optimizer::begin_run(Index epochs, Index batches_per_epoch, Context& context) {
    if (epochs < 1 || batches_per_epoch < 1)
        fail("a run needs at least one epoch of one batch, not {} of {}", epochs, batches_per_epoch);
    context.copy(step_count_.data, steps_before_run_.data, step_count_.bytes());
    write(context, steps_per_epoch_, static_cast<double>(divide_up(batches_per_epoch, batches_per_update_)));
    write(context, epochs_, static_cast<double>(epochs));
    if (accumulator_) accumulator_->begin_run(batches_per_epoch, context);
    awaits_run_ = false;
}

void Optimizer::set_learning_rate(double rate, Context& context) {
    if (!std::isfinite(rate) || rate < 0) fail("the learning rate must be a finite number from 0 up, not {}", rate);
    write(context, learning_rate_, rate);
}

double Optimizer::last_learning_rate(Context& context) const {
    return context.read<double>(is_scheduled_ ? last_rate_ : learning_rate_);
}

Index Optimizer::step_count(Context& context) const { return std::llround(context.read<double>(step_count_)); }

}  // namespace lamina
