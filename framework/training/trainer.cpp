#include <lamina/framework/core/fail.h>
#include <lamina/framework/objective/criterion.h>
#include <lamina/framework/ranks/ranks.h>
#include <lamina/framework/training/training_run.h>

#include <algorithm>
#include <cmath>

namespace lamina {
namespace {

/// Empty unless each sample has exactly one.
std::vector<std::int32_t> classes_of(const Dataset& data, const Criterion& criterion) {
    const Loss& loss = criterion.losses().front();
    if (!loss.has_accuracy() || loss.target_shape().size() != 1) return {};
    std::vector<std::int32_t> classes;
    for (const double target : data.targets_of(loss, criterion).to_vector<double>())
        classes.push_back(static_cast<std::int32_t>(std::lround(target)));
    return classes;
}

double per_second(Index samples, double seconds) { return seconds > 0 ? static_cast<double>(samples) / seconds : 0; }

}  // namespace

double Progress::samples_per_second() const { return per_second(training.samples, seconds); }

double History::samples_per_second() const {
    Index samples = 0;
    for (const Progress& epoch : epochs) samples += epoch.training.samples;
    return per_second(samples, seconds);
}

Trainer::Trainer(Network& network, TrainingOptions options) : Trainer(network, std::move(options), Ranks::of_job()) {}

Trainer::Trainer(Network& network, TrainingOptions options, Ranks& ranks)
    : network_(network),
      options_(std::move(options)),
      ranks_(ranks),
      forward_(network),
      backward_(network, forward_, options_.objective()) {
    options_.check();
    if (network.parameter_count() == 0) fail("the network has no parameters to train");
    if (network.trainable_count() == 0) fail("every layer with parameters is frozen, so there is nothing to train");
    forward_.set_seed(options_.seed);
}

History Trainer::fit(const Dataset& data, const Callbacks& callbacks) {
    data.check(network_, backward_.loss());
    Splitter splitter{.seed = static_cast<std::uint64_t>(options_.seed)};
    if (options_.validation_split > 0) splitter.classes = classes_of(data, *backward_.loss());
    Split split = splitter.hold_out(in_order(data.size()), options_.validation_split);

    const Dataset resident = make_resident(data, network_.execution().device);
    return run(resident, resident, std::move(split), callbacks);
}

History Trainer::fit(const Dataset& data, const Dataset& validation, const Callbacks& callbacks) {
    data.check(network_, backward_.loss());
    within("validation data", [&] { validation.check(network_, backward_.loss()); });
    const Device device = network_.execution().device;
    return run(make_resident(data, device), make_resident(validation, device),
               {in_order(data.size()), in_order(validation.size())}, callbacks);
}

History Trainer::fit(const Dataset& data, const Split& split, const Callbacks& callbacks) {
    data.check(network_, backward_.loss());
    if (split.training.empty()) fail("the split has no training samples");
    check_samples(split.training, data.size());
    check_samples(split.validation, data.size());
    const Dataset resident = make_resident(data, network_.execution().device);
    return run(resident, resident, split, callbacks);
}

History Trainer::run(const Dataset& training, const Dataset& validation, Split split, const Callbacks& callbacks) {
    // It outlives an error. Taking it down waits for the GPU and for NCCL, which may be waiting for other ranks.
    std::optional<TrainingRun> run;
    return ranks_.together(
        [&] { return run.emplace(*this, training, validation, std::move(split), callbacks).train(); });
}

void Trainer::set_learning_rate(double rate) {
    backward_.set_learning_rate(rate);
    steered_rate_ = rate;
}

}  // namespace lamina
