#include <lamina/framework/core/fail.h>
#include <lamina/framework/core/random.h>
#include <lamina/framework/core/stopwatch.h>
#include <lamina/framework/tensor/find_value.h>
#include <lamina/framework/training/feed.h>
#include <lamina/framework/training/trainer.h>

#include <algorithm>
#include <cmath>

namespace lamina {
namespace {

/// Some of the samples of a resident data set.
struct Subset {
    Dataset data;
    std::vector<std::int32_t> samples;
};

Subset all_of(const Dataset& data, Device device) { return {make_resident(data, device), in_order(data.size())}; }

/// Moves a random share of `training` into the subset that it returns. Both keep the data's order.
Subset hold_out(Subset& training, double share, std::uint64_t seed) {
    std::vector<std::int32_t>& samples = training.samples;
    if (samples.size() < 2) fail("one sample cannot be split for validation; set the validation split to 0");
    const Index count =
        std::clamp<Index>(std::llround(share * static_cast<double>(samples.size())), 1, std::ssize(samples) - 1);

    shuffle(samples, seed);
    Subset validation{training.data, {samples.end() - count, samples.end()}};
    samples.resize(samples.size() - count);
    std::ranges::sort(samples);
    std::ranges::sort(validation.samples);
    return validation;
}

}  // namespace

/// One call of `fit`.
class Trainer::Run {
public:
    Run(Trainer& trainer, Subset training, std::optional<Subset> validation, const Callbacks& callbacks)
        : trainer_(trainer),
          options_(trainer.options_),
          backward_(trainer.backward_),
          callbacks_(callbacks),
          samples_(std::move(training.samples)),
          training_(trainer.forward_, std::move(training.data), std::ssize(samples_),
                    {.batch_size = options_.batch_size, .loss = backward_.loss(), .backward = &backward_}) {
        training_.prepare();
        if (!validation) return;
        validation_ =
            std::make_unique<Feed>(trainer.forward_, std::move(validation->data), std::ssize(validation->samples),
                                   PlanRequest{.batch_size = options_.batch_size, .loss = backward_.loss()});
        validation_->prepare();
        validation_->start(validation->samples);
    }

    History train() {
        History history;
        NamedTensors best_weights;
        double best_loss = std::numeric_limits<double>::infinity();

        trainer_.stopping_ = false;
        backward_.begin_run(options_.epochs, divide_up(std::ssize(samples_), options_.batch_size));
        for (Index epoch = 1; epoch <= options_.epochs && !trainer_.stopping_; ++epoch) {
            Progress& progress = history.epochs.emplace_back(train_epoch(epoch));
            if (validation_) progress.validation = validate();
            if (progress.validation && progress.validation->loss < best_loss) {
                best_loss = progress.validation->loss;
                best_weights = trainer_.network_.get_weights();
                history.kept_epoch = epoch;
            }
            if (callbacks_.on_epoch) callbacks_.on_epoch(progress);
        }

        if (history.kept_epoch == 0) history.kept_epoch = std::ssize(history.epochs);
        if (history.kept_epoch != std::ssize(history.epochs)) trainer_.network_.set_weights(best_weights);
        require_finite_weights();
        return history;
    }

private:
    Progress train_epoch(Index epoch) {
        const Stopwatch watch;
        std::vector<std::int32_t> order = samples_;
        const RandomSequence draws = RandomSequence(options_.seed).branch(++trainer_.epochs_done_);
        if (options_.shuffle) shuffle(order, draws.key());
        training_.start(order, draws.branch(0).key());
        backward_.reset_metrics();

        Progress progress{.epoch = epoch, .epochs = options_.epochs, .samples = std::ssize(order), .training = {}};
        while (!training_.done() && !trainer_.stopping_) {
            progress.training = run_stretch();
            progress.seconds = watch.seconds();
            if (!std::isfinite(progress.training.loss))
                fail(
                    "the loss stopped being finite in epoch {}, by step {}; lower the learning rate or scale the "
                    "inputs",
                    epoch, backward_.step_count());
            if (callbacks_.on_progress) callbacks_.on_progress(progress);
        }
        return progress;
    }

    // Queues about a tenth of a second of steps, and only then waits for the device.
    Metrics run_stretch() {
        constexpr double wanted_seconds = 0.1;
        const Stopwatch watch;
        const Index steps = training_.advance(stretch_);
        const Metrics metrics = backward_.metrics();
        stretch_ = std::llround(std::clamp(static_cast<double>(steps) * wanted_seconds / watch.seconds(), 1.0, 1e5));
        return metrics;
    }

    Metrics validate() {
        backward_.reset_metrics();
        validation_->restart();
        validation_->advance(max_elements);
        Metrics metrics = backward_.metrics();
        metrics.l1_penalty = metrics.l2_penalty = std::nullopt;
        return metrics;
    }

    // The loss cannot show what the last update did.
    void require_finite_weights() const {
        for (const auto& [name, tensor] : trainer_.network_.get_weights())
            if (find_value(tensor, [](double value) { return !std::isfinite(value); }))
                fail("training left values that are not finite in '{}'; lower the learning rate or scale the inputs",
                     name);
    }

    Trainer& trainer_;
    const TrainingOptions& options_;
    BackPropagation& backward_;
    const Callbacks& callbacks_;
    std::vector<std::int32_t> samples_;
    Feed training_;
    std::unique_ptr<Feed> validation_;
    Index stretch_ = 1;
};

Trainer::Trainer(Network& network, TrainingOptions options)
    : network_(network),
      options_(std::move(options)),
      forward_(network),
      backward_(network, forward_, options_.objective()) {
    options_.check();
    if (network.parameter_count() == 0) fail("the network has no parameters to train");
    if (network.trainable_count() == 0) fail("every layer with parameters is frozen, so there is nothing to train");
    forward_.set_seed(options_.seed);
}

History Trainer::fit(const Dataset& data, const Callbacks& callbacks) {
    data.check(network_, backward_.loss());
    Subset training = all_of(data, network_.execution().device);
    std::optional<Subset> validation;
    if (options_.validation_split > 0) validation = hold_out(training, options_.validation_split, options_.seed);
    return Run(*this, std::move(training), std::move(validation), callbacks).train();
}

History Trainer::fit(const Dataset& data, const Dataset& validation, const Callbacks& callbacks) {
    data.check(network_, backward_.loss());
    within("validation data", [&] { validation.check(network_, backward_.loss()); });
    const Device device = network_.execution().device;
    return Run(*this, all_of(data, device), all_of(validation, device), callbacks).train();
}

}  // namespace lamina
