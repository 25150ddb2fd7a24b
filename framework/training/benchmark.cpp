#include <lamina/framework/core/stopwatch.h>
#include <lamina/framework/generation/generator.h>
#include <lamina/framework/objective/criterion.h>
#include <lamina/framework/ranks/ranks.h>
#include <lamina/framework/training/benchmark.h>
#include <lamina/framework/workspace/feed.h>
#include <lamina/framework/workspace/predictor.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>

namespace lamina {
namespace {

// The data holds this many batches, so that a step does not find its input in the cache.
constexpr Index distinct_batches = 8;

// A pass revisits them, to be as long as a real epoch.
constexpr Index longest_pass = Index{1} << 20;

Dataset random_data(const Network& network, const Criterion* criterion, Index samples) {
    Dataset data;
    for (const Graph::Input& input : network.graph().inputs()) {
        const size_t i = data.inputs.size();
        const Shape shape = input.shape.batched(samples);
        const std::optional<IntegerRange>& range = network.integers(i);
        data.inputs.push_back({range ? Tensor::random(shape, i, 0, static_cast<double>(range->most + 1), DataType::I32)
                                     : Tensor::random(shape, i)});
    }
    if (!criterion) return data;
    for (const Loss& loss : criterion->losses())
        data.output_targets.push_back({loss.output_name(), loss.random_targets(samples, 99)});
    return data;
}

double median(std::vector<double> values) {
    std::ranges::sort(values);
    return values[values.size() / 2];
}

/// `seconds_per_step` runs so many steps.
double typical_seconds(const std::function<double(Index)>& seconds_per_step) {
    constexpr double window_seconds = 0.3;
    constexpr int windows = 5;

    seconds_per_step(3);
    const auto steps_in = [](double window, double step) { return std::max<Index>(1, std::llround(window / step)); };
    const Index steps = steps_in(window_seconds, seconds_per_step(steps_in(window_seconds / 4, seconds_per_step(3))));
    std::vector<double> seconds(windows);
    for (double& window : seconds) window = seconds_per_step(steps);
    return median(seconds);
}

/// From a caller's memory into a caller's memory, with every check.
double seconds_per_prediction(const Network& network, Predictor& predictor, Index batch_size) {
    const Dataset data = random_data(network, nullptr, distinct_batches * batch_size);
    std::vector<std::vector<TensorView>> batches(distinct_batches);
    for (Index i = 0; i < distinct_batches; ++i)
        for (const Dataset::Input& input : data.inputs)
            batches[i].push_back(input.values.slice(i * batch_size, batch_size));
    std::vector<Tensor> results;
    results.reserve(network.output_count());
    for (size_t i = 0; i < network.output_count(); ++i)
        results.push_back(Tensor::zeros(network.output_shape(i).batched(batch_size)));
    const std::vector<TensorView> outputs(results.begin(), results.end());

    return typical_seconds([&](Index steps) {
        const Stopwatch watch;
        for (Index step = 0; step < steps; ++step) predictor.predict(batches[step % distinct_batches], outputs);
        return watch.seconds() / static_cast<double>(steps);
    });
}

class Bench {
public:
    Bench(ForwardPropagation& forward, const PlanRequest& job, Ranks& ranks = Ranks::alone(), BatchSharing sharing = {})
        : ranks_(ranks),
          forward_(forward),
          job_(job),
          steps_per_pass_(std::max(distinct_batches, longest_pass / checked_batch_size(job))) {
        const Network& network = forward.network();
        const Index samples = distinct_batches * job.batch_size;
        feed_ = std::make_unique<Feed>(
            forward, make_resident(random_data(network, job.loss, samples), network.execution().device),
            steps_per_pass_ * job.batch_size, job, std::move(sharing));
    }

    Bench& start() {
        feed_->prepare();
        std::vector<std::int32_t> order = in_order(steps_per_pass_ * job_.batch_size);
        if (job_.backward) shuffle(order, 0);
        const Index samples = feed_->data().size();
        for (std::int32_t& sample : order) sample = static_cast<std::int32_t>(sample % samples);
        feed_->start(order);
        return *this;
    }

    Benchmark measure(bool profile) {
        const double seconds = typical_seconds([&](Index steps) { return seconds_per_step(steps); });
        return {seconds * 1e3, static_cast<double>(job_.batch_size) / seconds, report(profile)};
    }

    PlanReport report(bool profile) {
        if (profile) seconds_per_step(1);
        PlanReport report = feed_->plan().report();
        if (profile) time_each(report.steps);
        return report;
    }

private:
    double seconds_per_step(Index steps) {
        const Stopwatch watch;
        Index samples = 0;
        while (steps > 0) {
            feed_->restart();
            steps -= feed_->advance(steps);
            samples += forward_.context().read<std::int64_t>(feed_->position());
        }
        const double seconds = ranks_.gather(watch.seconds()).front();
        return seconds * static_cast<double>(feed_->plan().request().batch_size) / static_cast<double>(samples);
    }

    void time_each(std::vector<PlanReport::Step>& steps) {
        std::vector<std::vector<double>> times(steps.size());
        feed_->restart();
        for (Index repeat = 0; repeat < distinct_batches - 1; ++repeat) {
            if (feed_->done()) feed_->restart();
            const std::vector<double> milliseconds = feed_->step_timed();
            for (size_t i = 0; i < steps.size(); ++i) times[i].push_back(milliseconds[i]);
        }
        for (size_t i = 0; i < steps.size(); ++i) steps[i].milliseconds = median(times[i]);
    }

    Ranks& ranks_;
    ForwardPropagation& forward_;
    PlanRequest job_;
    Index steps_per_pass_;
    std::unique_ptr<Feed> feed_;
};

/// Calls `action` with a workspace and the job of training in it.
template <class Action>
auto with_training_job(Network& network, const TrainingOptions& options, const Action& action) {
    options.check();
    ForwardPropagation forward(network);
    BackPropagation backward(network, forward, options.objective());
    return action(forward,
                  PlanRequest{.batch_size = options.batch_size, .loss = backward.loss(), .backward = &backward});
}

// A feed that never runs needs no more than one sample, for the types of its columns.
PlanReport report(ForwardPropagation& forward, const PlanRequest& job) {
    const Network& network = forward.network();
    const Dataset sample = make_resident(random_data(network, job.loss, 1), network.execution().device);
    return Feed(forward, sample, checked_batch_size(job), job).plan().report();
}

}  // namespace

Benchmark benchmark_training(Network& network, const TrainingOptions& options, bool profile) {
    return with_training_job(network, options, [&](ForwardPropagation& forward, const PlanRequest& job) {
        Ranks& ranks = Ranks::of_job();
        std::optional<Bench> bench;  // It outlives an error, since taking it down may wait for other ranks.
        return ranks.together([&] {
            BatchSharing sharing(ranks, forward.context(), options.per_rank_statistics);
            return bench.emplace(forward, job, ranks, std::move(sharing)).start().measure(profile);
        });
    });
}

Benchmark benchmark_inference(const Network& network, Index batch_size, bool profile) {
    ForwardPropagation forward(network);
    const PlanRequest job{.batch_size = batch_size};
    if (network.execution().device != Device::Cpu) return Bench(forward, job).start().measure(profile);

    Predictor predictor(network);
    const double seconds = seconds_per_prediction(network, predictor, checked_batch_size(job));
    return {seconds * 1e3, static_cast<double>(batch_size) / seconds,
            Bench(forward, {.batch_size = std::min(batch_size, predictor.largest_piece())}).start().report(profile)};
}

Benchmark benchmark_generation(const Network& network) {
    Generator generator(network);
    const Index positions = network.graph().inputs().front().shape[0];
    generator.add(std::vector<std::int32_t>(positions));
    const auto seconds_per_token = [&] {
        const Index tokens = positions - divide_up(positions, 2) + 1;
        const Stopwatch watch;
        for (Index i = 0; i < tokens; ++i) generator.next();
        return watch.seconds() / static_cast<double>(tokens);
    };
    seconds_per_token();
    std::vector<double> seconds(5);
    std::ranges::generate(seconds, seconds_per_token);
    return {median(seconds) * 1e3, 1 / median(seconds), {.parameter_bytes = network.store().bytes()}};
}

PlanReport report_training(Network& network, const TrainingOptions& options) {
    return with_training_job(network, options, report);
}

PlanReport report_inference(const Network& network, Index batch_size) {
    ForwardPropagation forward(network);
    return report(forward, {.batch_size = batch_size});
}

}  // namespace lamina
