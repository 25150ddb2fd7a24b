#include <lamina/framework/core/fail.h>
#include <lamina/framework/kernel/counters.h>
#include <lamina/framework/tensor/find_value.h>
#include <lamina/framework/training/divergence.h>
#include <lamina/framework/workspace/back_propagation.h>
#include <lamina/framework/workspace/feed.h>

#include <algorithm>
#include <cmath>

namespace lamina {
namespace {

bool is_finite(const TensorView& tensor) {
    if (tensor.device != Device::Cpu) return is_finite(Tensor::copy_of(tensor, tensor.type));
    return !find_value(tensor, [](double value) { return !std::isfinite(value); });
}

/// A copy with the same weights, in which every layer is an output.
Network exposed(const Network& network) {
    Graph graph = network.graph();
    Names layers;
    for (const LayerDefinition& layer : graph.layers()) layers.push_back(layer.name);
    graph.set_outputs(layers);

    Execution untuned = network.execution();
    untuned.tune = false;
    return {std::move(graph), untuned, network.get_weights()};
}

}  // namespace

std::optional<std::string> first_non_finite_weight(const Network& network) {
    if (std::ranges::all_of(network.store().buffers(), is_finite)) return std::nullopt;
    const auto is_mask = [&](const std::string& name) {
        return std::ranges::any_of(network.store().entries(), [&](const ParameterStore::Entry& entry) {
            return entry.name == name && entry.spec.may_be_mask && entry.op->is_frozen();
        });
    };
    for (const auto& [name, values] : network.get_weights())
        if (const size_t dot = name.rfind('.'); !is_finite(values) && !is_mask(name))
            return fmt::format("the {} of layer '{}'", name.substr(dot + 1), name.substr(0, dot));
    return std::nullopt;
}

std::string origin_of_loss(const ForwardPropagation& forward, const Dataset& data, std::span<const std::int32_t> batch,
                           Mode mode, std::uint64_t seed) try {
    Network network = exposed(forward.network());
    ForwardPropagation probe(network);
    BackPropagation backward(network, probe, {});
    copy(forward.counters().random_state, probe.counters().random_state);

    Feed feed(probe, data, std::ssize(batch),
              {.batch_size = std::ssize(batch), .backward = mode == Mode::Training ? &backward : nullptr});
    feed.start(batch, seed);
    feed.step();
    for (size_t layer = 0; layer < network.output_count(); ++layer)
        if (!is_finite(probe.output(layer)))
            return fmt::format("starting in layer '{}'", network.layers()[layer].name());
    return fmt::format("overflowing on the finite output of layer '{}'", join(forward.network().graph().outputs()));
} catch (const Error& error) {
    // Keeping every layer's output takes more memory than training does.
    return fmt::format("in a layer that could not be traced ({})", error.what());
}

}  // namespace lamina
