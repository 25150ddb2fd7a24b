#include <lamina/framework/core/fail.h>
#include <lamina/framework/device/context.h>
#include <lamina/framework/kernel/counters.h>
#include <lamina/framework/ranks/ranks.h>
#include <lamina/framework/training/divergence.h>
#include <lamina/framework/training/training_run.h>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <utility>

namespace lamina {
namespace {

constexpr double stretch_seconds = 0.1;
constexpr double least_seconds_between_states = 2;
constexpr double share_of_time_for_states = 0.01;
constexpr const char* remedy = "lower the learning rate, clip the gradients or scale the inputs";

std::vector<Tensor> host_copies(const std::vector<TensorView>& views) {
    std::vector<Tensor> copies;
    copies.reserve(views.size());
    for (const TensorView& view : views) copies.push_back(Tensor::copy_of(view, view.type));
    return copies;
}

void copy_back(const std::vector<Tensor>& copies, const std::vector<TensorView>& views) {
    const auto agree = [](const TensorView& a, const TensorView& b) { return a.type == b.type && a.shape == b.shape; };
    if (!std::ranges::equal(copies, views, agree))
        fail("the run to resume had another network, optimizer or precision; use the same, or start anew");
    for (size_t i = 0; i < views.size(); ++i) copy(copies[i], views[i]);
}

double lap(Stopwatch& watch) { return std::exchange(watch, {}).seconds(); }

std::string_view bytes_of(const Samples& samples) {
    return {reinterpret_cast<const char*>(samples.data()), std::span(samples).size_bytes()};
}

}  // namespace

TrainingRun::TrainingRun(Trainer& trainer, const Dataset& training, const Dataset& validation, Split split,
                         const Callbacks& callbacks)
    : trainer_(trainer),
      ranks_(trainer.ranks_),
      network_(trainer.network_),
      options_(trainer.options_),
      backward_(trainer.backward_),
      callbacks_(callbacks),
      split_(std::move(split)),
      training_(trainer.forward_, training, std::ssize(split_.training),
                {.batch_size = options_.batch_size, .loss = backward_.loss(), .backward = &backward_},
                BatchSharing(ranks_, trainer.forward_.context(), options_.per_rank_statistics)),
      batches_per_epoch_(divide_up(std::ssize(split_.training), options_.batch_size)),
      progress_{.epochs = options_.epochs, .samples = std::ssize(split_.training)} {
    if (split_.validation.empty()) return;
    validation_ = std::make_unique<Feed>(trainer.forward_, validation, std::ssize(split_.validation),
                                         PlanRequest{.batch_size = options_.batch_size, .loss = backward_.loss()},
                                         BatchSharing(ranks_));
}

void TrainingRun::prepare() {
    if (!ranks_.is_alone()) meet();
    training_.prepare();
    if (!validation_) return;
    validation_->prepare();
    validation_->start(split_.validation);
}

void TrainingRun::meet() {
    ranks_.require_same("network", network_.to_JSON().dump());
    ranks_.require_same("training options", options_.to_JSON().dump());
    ranks_.require_same("training samples", bytes_of(split_.training));
    ranks_.require_same("validation samples", bytes_of(split_.validation));
    ranks_.require_same("step to start from", std::to_string(trainer_.resumed_ ? trainer_.resumed_->batches : 0));
    for (const TensorView& weights : network_.store().buffers()) ranks_.broadcast(weights);
}

History TrainingRun::train() {
    prepare();
    const Stopwatch watch;
    trainer_.stopping_ = false;
    agree();
    backward_.begin_run(options_.epochs, batches_per_epoch_);
    if (std::optional<RunState> resumed = std::exchange(trainer_.resumed_, {})) {
        state_ = std::move(*resumed);
        restore_state();
    } else {
        copy_state();
        start_feed();
    }
    if (const auto weight = non_finite_weight())
        fail("before the first step, {} is not finite; start from other weights", *weight);

    pace_states(watch.seconds());
    since_lap_ = {};
    while (!end()) {
        run_stretch();
        if (!is_in_epoch_) end_epoch();
        if (callbacks_.should_stop && callbacks_.should_stop()) trainer_.stopping_ = true;
        agree();
        if (!end() && is_state_due_) {
            save_state();
            agree();
        }
        if (trainer_.steered_rate_) copy_finite_state();
    }
    save_state();

    history_ = state_.history;
    if (is_in_epoch_) history_.epochs.push_back(progress_);
    if (history_.kept_epoch == 0) history_.kept_epoch = std::ssize(history_.epochs);
    if (history_.kept_epoch != std::ssize(history_.epochs)) copy_back(best_weights_, network_.store().buffers());
    trainer_.epochs_done_ += std::ssize(history_.epochs);
    return history_;
}

void TrainingRun::agree() {
    struct Wish {
        Index stretch;
        bool is_state_due;
        bool stops;
        std::optional<double> rate;
    };
    const std::vector<Wish> wishes = ranks_.gather(
        Wish{stretch_, since_state_.seconds() >= seconds_between_states_, trainer_.stopping_, trainer_.steered_rate_});
    stretch_ = wishes.front().stretch;
    is_state_due_ = wishes.front().is_state_due;
    is_stopped_ = std::ranges::any_of(wishes, &Wish::stops);

    const auto steering = std::ranges::find_if(wishes, [](const Wish& wish) { return wish.rate.has_value(); });
    if (steering != wishes.end()) trainer_.set_learning_rate(steering->rate.value_or(0));
}

void TrainingRun::adopt_statistics() {
    if (!options_.per_rank_statistics) return;
    trainer_.forward_.context().synchronize();
    for (const TensorView& state : network_.store().states()) ranks_.broadcast(state);
}

std::optional<std::string> TrainingRun::non_finite_weight() {
    adopt_statistics();
    return first_non_finite_weight(network_);
}

Metrics TrainingRun::collect_metrics() {
    if (!ranks_.is_alone()) trainer_.forward_.counters().add_up(ranks_);
    return backward_.metrics();
}

std::optional<History::End> TrainingRun::end() const {
    const Index epochs = std::ssize(history_.epochs);
    if (epochs == options_.epochs) return History::End::LastEpoch;
    if (validation_ && options_.patience > 0 && epochs - history_.kept_epoch >= options_.patience)
        return History::End::OutOfPatience;
    return is_stopped_ ? std::optional(History::End::Stopped) : std::nullopt;
}

RandomSequence TrainingRun::draws_of(Index epoch) const {
    return RandomSequence(options_.seed).branch(trainer_.epochs_done_ + epoch);
}

Samples TrainingRun::order_of(Index epoch) const {
    Samples order = split_.training;
    if (options_.shuffle) shuffle(order, draws_of(epoch).key());
    return order;
}

void TrainingRun::start_feed() {
    const Index first = batches_ % batches_per_epoch_ * options_.batch_size;
    training_.start(next_order_.valid() ? next_order_.get() : order_of(epoch()), augmentation_seed(), first);

    // Shuffling a sample takes the host almost as long as training on it can take a GPU.
    constexpr Index worth_a_thread = 4096;
    if (network_.execution().device != Device::Cpu && progress_.samples >= worth_a_thread && epoch() < options_.epochs)
        next_order_ = std::async(std::launch::async, &TrainingRun::order_of, this, epoch() + 1);
}

Index TrainingRun::advance(Index batches) {
    // The first rank alone carries the epoch's metrics so far into their next sum.
    if (batches_ % batches_per_epoch_ == 0 || !ranks_.is_first()) backward_.reset_metrics();
    const Index queued = training_.advance(batches);
    batches_ += queued;
    is_in_epoch_ = !training_.done();
    if (!is_in_epoch_ && epoch() <= options_.epochs) start_feed();  // While the device is still busy.
    return queued;
}

void TrainingRun::run_stretch() {
    const Stopwatch watch;
    progress_.epoch = epoch();
    const auto batches = static_cast<double>(advance(stretch_));
    progress_.training = collect_metrics();
    if (!std::isfinite(progress_.training.loss)) fail_as_diverged();

    constexpr Index fastest_growth = 8;
    const double fitting = batches * std::min(stretch_seconds, seconds_between_states_) / watch.seconds();
    stretch_ = std::llround(std::clamp(fitting, 1.0, static_cast<double>(fastest_growth * stretch_)));

    const double seconds = lap(since_lap_);
    progress_.seconds += seconds;
    history_.seconds += seconds;
    if (callbacks_.on_progress) callbacks_.on_progress(progress_);
}

void TrainingRun::end_epoch() {
    Progress& ended = history_.epochs.emplace_back(progress_);
    progress_.seconds = 0;
    ended.learning_rate = backward_.learning_rate();
    adopt_statistics();
    if (validation_) {
        const double loss = ended.validation.emplace(validate()).loss;
        const Index best = history_.kept_epoch;
        if (best == 0 || loss < history_.epochs[best - 1].validation.value_or(Metrics{}).loss) {
            best_weights_.clear();
            best_weights_ = host_copies(network_.store().buffers());
            history_.kept_epoch = ended.epoch;
        }
        history_.seconds += lap(since_lap_);
    }
    if (callbacks_.on_epoch) callbacks_.on_epoch(ended);
}

Metrics TrainingRun::validate() {
    backward_.reset_metrics();
    validation_->restart();
    validation_->advance(max_elements);
    Metrics metrics = collect_metrics();
    if (!std::isfinite(metrics.loss)) fail_in_validation();
    metrics.l1_penalty = metrics.l2_penalty = std::nullopt;
    return metrics;
}

std::vector<TensorView> TrainingRun::workspace() const {
    trainer_.forward_.context().synchronize();
    const Counters& counters = trainer_.forward_.counters();
    std::vector<TensorView> views = backward_.state();
    views.insert(views.end(), {counters.random_state, counters.samples});
    for (const auto& [terms, weights, hits] : counters.totals) views.insert(views.end(), {terms, weights, hits});
    return views;
}

void TrainingRun::save_state() {
    const Stopwatch watch;
    copy_finite_state();
    state_.history.end = end().value_or(History::End::Stopped);
    if (callbacks_.on_state) callbacks_.on_state(state_);
    pace_states(watch.seconds());
}

void TrainingRun::pace_states(double seconds_taken) {
    seconds_between_states_ = callbacks_.seconds_between_states.value_or(
        std::max(least_seconds_between_states, seconds_taken / share_of_time_for_states));
    since_state_ = {};
}

// The loss does not show what the last update did, nor a NaN that a library's ReLU or pooling hides.
void TrainingRun::copy_finite_state() {
    if (non_finite_weight()) fail_as_diverged();
    copy_state();
}

void TrainingRun::copy_state() {
    // The old copies go first, so that there are never two.
    state_ = {
        .history = history_, .batches = batches_, .seconds_in_epoch = progress_.seconds, .best_weights = best_weights_};
    state_.workspace = host_copies(workspace());
    state_.weights = host_copies(network_.store().buffers());
    trainer_.steered_rate_.reset();
}

void TrainingRun::restore_state() {
    if (state_.batches > options_.epochs * batches_per_epoch_)
        fail("the run to resume is past epoch {} already; ask for more epochs, or start anew", options_.epochs);
    if (state_.batches < 0 || state_.history.kept_epoch < 0 ||
        state_.history.kept_epoch > std::ssize(state_.history.epochs))
        fail("the state of the run to resume is damaged; start anew");
    copy_back(state_.workspace, workspace());
    copy_back(state_.weights, network_.store().buffers());
    history_ = state_.history;
    for (Progress& ended : history_.epochs) ended.epochs = options_.epochs;
    batches_ = state_.batches;
    progress_.seconds = state_.seconds_in_epoch;
    best_weights_ = state_.best_weights;
    is_in_epoch_ = false;
    trainer_.steered_rate_.reset();
    next_order_ = {};
    start_feed();
}

bool TrainingRun::stays_finite_until(Index batches) {
    while (batches_ < batches) {
        advance(batches - batches_);
        if (!std::isfinite(collect_metrics().loss)) return false;
    }
    return !non_finite_weight();
}

void TrainingRun::fail_as_diverged() {
    const std::string noticed = fmt::format("between steps {} and {}, {} stopped being finite", state_.batches + 1,
                                            batches_, non_finite_weight().value_or("the loss"));

    // Halves the steps between the last state that is finite and the first that is not.
    Index failing = batches_;
    for (restore_state(); failing - batches_ > 1; restore_state()) {
        const Index middle = (batches_ + failing) / 2;
        if (stays_finite_until(middle))
            copy_state();
        else
            failing = middle;
    }
    // Unless the GPU is deterministic, a repetition may take another course.
    if (stays_finite_until(failing)) fail("{}; {}", noticed, remedy);

    const bool is_loss_finite = std::isfinite(backward_.metrics().loss);
    std::string finding = non_finite_weight().value_or("a weight") + " stopped being finite";
    restore_state();
    if (!is_loss_finite) {
        const Samples order = order_of(epoch());
        const auto rest = std::span(order).subspan(batches_ % batches_per_epoch_ * options_.batch_size);
        finding = "the loss stopped being finite, " + trace(training_,
                                                            rest.first(std::min(options_.batch_size, std::ssize(rest))),
                                                            Mode::Training, augmentation_seed());
    }
    fail("at step {}, in epoch {}, {}; {}", failing, epoch(), finding, remedy);
}

void TrainingRun::fail_in_validation() {
    if (non_finite_weight()) fail_as_diverged();
    backward_.reset_metrics();
    validation_->restart();
    Index first = 0;
    Index count = 0;
    while (!validation_->done() && !ranks_.any(!std::isfinite(backward_.metrics().loss))) {
        first += count;
        count = validation_->step();
    }
    fail("after step {}, in epoch {}, the validation loss is not finite, {}; {}", batches_, progress_.epoch,
         trace(*validation_, std::span(split_.validation).subspan(first, count), Mode::Inference, 0), remedy);
}

std::string TrainingRun::trace(const Feed& feed, std::span<const std::int32_t> batch, Mode mode, std::uint64_t seed) {
    std::string origin = ranks_.is_first() ? origin_of_loss(trainer_.forward_, feed.data(), batch, mode, seed) : "";
    ranks_.broadcast(origin);
    return origin;
}

}  // namespace lamina
