#include <lamina/framework/data/split.h>
#include <lamina/framework/kernel/counters.h>
#include <lamina/framework/objective/criterion.h>
#include <lamina/framework/training/inference.h>
#include <lamina/framework/training/scores.h>
#include <lamina/framework/workspace/feed.h>

#include <map>

namespace lamina {
namespace {

void add_batch(ValueTally& tally, Index first, const TensorView& predictions, const TensorView& targets) {
    const std::vector<double> predicted = predictions.to_vector<double>();
    const std::vector<double> actual = targets.to_vector<double>();
    const Index width = targets.size() / targets.shape[0];
    for (Index i = 0; i < targets.shape[0]; ++i)
        tally.add(first + i, std::span(predicted).subspan(i * width, width),
                  std::span(actual).subspan(i * width, width));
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
    std::map<size_t, ValueTally> tallies;  // By the position of the loss.
    for (size_t i = 0; i < losses.size(); ++i)
        if (const Loss& loss = criterion.losses()[i]; !loss.has_accuracy())
            tallies.try_emplace(i, std::vector<ValueTally::Column>(loss.target_shape().size()), data.size());
    run_in_order(forward, data, {.batch_size = batch_size, .loss = &criterion}, [&](Index first, Index count) {
        for (auto& [position, tally] : tallies) {
            const Loss& loss = criterion.losses()[position];
            add_batch(tally, first, forward.output(loss.output()),
                      data.targets_of(loss, criterion).slice(first, count));
        }
    });

    Metrics metrics = criterion.metrics(forward.counters());
    for (const auto& [position, tally] : tallies)
        (metrics.outputs.empty() ? metrics.r2 : metrics.outputs[position].r2) = tally.scores().overall.r2;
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
