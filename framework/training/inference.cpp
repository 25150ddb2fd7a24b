#include <lamina/framework/training/feed.h>
#include <lamina/framework/training/inference.h>
#include <lamina/framework/training/loss.h>
#include <lamina/framework/workspace/counters.h>

namespace lamina {
namespace {

/// Averaged over the values of a sample.
double variance_across_samples(const TensorView& targets) {
    const Index samples = targets.shape[0];
    std::vector<double> means(targets.size() / samples);
    std::vector<double> sample(means.size());
    double squares = 0;
    for (Index i = 0; i < samples; ++i) {
        copy(targets.slice(i, 1), TensorView::of(sample.data(), {std::ssize(sample)}));
        for (size_t k = 0; k < sample.size(); ++k) {
            const double deviation = sample[k] - means[k];
            means[k] += deviation / static_cast<double>(i + 1);
            squares += deviation * (sample[k] - means[k]);
        }
    }
    return squares / static_cast<double>(targets.size());
}

double squared_error(const TensorView& predictions, const TensorView& targets) {
    const std::vector<double> predicted = predictions.to_vector<double>();
    const std::vector<double> wanted = targets.to_vector<double>();
    double total = 0;
    for (size_t i = 0; i < wanted.size(); ++i) total += (predicted[i] - wanted[i]) * (predicted[i] - wanted[i]);
    return total;
}

/// Calls `after_batch(first, count)` with each batch's outputs in the workspace.
template <class Action>
void run_in_order(ForwardPropagation& forward, Dataset data, const PlanRequest& job, const Action& after_batch) {
    if (!job.loss) data.targets = {};
    Feed feed(forward, make_resident(data, forward.network().execution().device), data.size(), job);
    feed.start(in_order(data.size()));
    for (Index first = 0; !feed.done();) {
        const Index count = feed.step();
        after_batch(first, count);
        first += count;
    }
}

}  // namespace

Metrics evaluate(const Network& network, const LossDefinition& loss, const Dataset& data, Index batch_size) {
    const Loss fitted(loss, network);
    data.check(network, &fitted);

    ForwardPropagation forward(network);
    double error = 0;
    run_in_order(forward, data, {.batch_size = batch_size, .loss = &fitted}, [&](Index first, Index count) {
        if (!fitted.classifies()) error += squared_error(forward.output(), data.targets.slice(first, count));
    });

    Metrics metrics = forward.counters().metrics(fitted.classifies());
    if (!fitted.classifies()) {
        // Constant targets leave nothing to explain; they score 1 if hit exactly, and otherwise 0.
        const double variance = variance_across_samples(data.targets);
        const double mean_error = error / static_cast<double>(data.targets.size());
        metrics.r2 = variance > 0 ? 1 - mean_error / variance : static_cast<double>(mean_error == 0);
    }
    return metrics;
}

Tensor predict(const Network& network, const Dataset& data, Index batch_size, size_t output) {
    data.check(network);
    const Tensor predictions = Tensor::uninitialized(network.output_shape(output).batched(data.size()),
                                                     resolve(Element::Wide, network.execution().precision));
    ForwardPropagation forward(network);
    run_in_order(forward, data, {.batch_size = batch_size},
                 [&](Index first, Index count) { copy(forward.output(output), predictions.slice(first, count)); });
    return predictions;
}

}  // namespace lamina
