#include <lamina/framework/training/criterion.h>
#include <lamina/framework/training/feed.h>
#include <lamina/framework/training/inference.h>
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

// Constant targets leave nothing to explain; they score 1 if hit exactly, and otherwise 0.
double r2_of(double total_squared_error, const TensorView& targets) {
    const double variance = variance_across_samples(targets);
    const double mean_error = total_squared_error / static_cast<double>(targets.size());
    return variance > 0 ? 1 - mean_error / variance : static_cast<double>(mean_error == 0);
}

/// Calls `after_batch(first, count)` with each batch's outputs in the workspace.
template <class Action>
void run_in_order(ForwardPropagation& forward, Dataset data, const PlanRequest& job, const Action& after_batch) {
    if (!job.loss) {
        data.targets = {};
        data.output_targets.clear();
    }
    Feed feed(forward, make_resident(data, forward.network().execution().device), data.size(), job);
    feed.start(in_order(data.size()));
    for (Index first = 0; !feed.done();) {
        const Index count = feed.step();
        after_batch(first, count);
        first += count;
    }
}

/// The outputs from `first_output` up to `end_output`.
NamedTensors predict_some(const Network& network, const Dataset& data, Index batch_size, size_t first_output,
                          size_t end_output) {
    data.check(network);
    NamedTensors predictions;
    for (size_t output = first_output; output < end_output; ++output) {
        const Tensor values = Tensor::uninitialized(network.output_shape(output).batched(data.size()),
                                                    resolve(Element::Wide, network.execution().precision));
        predictions.push_back({network.graph().outputs()[output], values});
    }
    ForwardPropagation forward(network);
    run_in_order(forward, data, {.batch_size = batch_size}, [&](Index first, Index count) {
        for (size_t i = 0; i < predictions.size(); ++i)
            copy(forward.output(first_output + i), predictions[i].tensor.slice(first, count));
    });
    return predictions;
}

}  // namespace

Metrics evaluate(const Network& network, const Losses& losses, const Dataset& data, Index batch_size) {
    const Criterion criterion(losses, network);
    data.check(network, &criterion);

    ForwardPropagation forward(network);
    std::vector<double> errors(network.output_count());
    run_in_order(forward, data, {.batch_size = batch_size, .loss = &criterion}, [&](Index first, Index count) {
        for (const Loss& loss : criterion.losses())
            if (!loss.has_accuracy())
                errors[loss.output()] +=
                    squared_error(forward.output(loss.output()), data.targets_of(loss, criterion).slice(first, count));
    });

    Metrics metrics = criterion.metrics(forward.counters());
    for (size_t i = 0; i < losses.size(); ++i) {
        const Loss& loss = criterion.losses()[i];
        std::optional<double>& r2 = metrics.outputs.empty() ? metrics.r2 : metrics.outputs[i].r2;
        if (!loss.has_accuracy()) r2 = r2_of(errors[loss.output()], data.targets_of(loss, criterion));
    }
    return metrics;
}

Tensor predict(const Network& network, const Dataset& data, Index batch_size, size_t output) {
    std::ignore = network.output_shape(output);
    return predict_some(network, data, batch_size, output, output + 1).front().tensor;
}

NamedTensors predict_all(const Network& network, const Dataset& data, Index batch_size) {
    return predict_some(network, data, batch_size, 0, network.output_count());
}

}  // namespace lamina
