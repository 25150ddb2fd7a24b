#include <lamina/operators/layers/arithmetic.h>
#include <lamina/serialization/images/channels_first.h>

#include <nlohmann/json.hpp>

#include <algorithm>

namespace lamina {
namespace {

bool counts_colours(Index extent) { return extent == 1 || extent == 3; }

/// Whether the first layer alone reads the input, and only moves its channels to the end.
bool starts_by_moving_channels(const Graph& graph) {
    const LayerDefinition& first = graph.layers().front();
    const auto reads_input = [&](const LayerDefinition& layer) {
        return std::ranges::count(layer.from, graph.inputs().front().name) > 0;
    };
    return first.settings.to_JSON() == LayerDefinition(Transpose{.axes = {1, 2, 0}}).settings.to_JSON() &&
           first.activation.empty() && std::ranges::count_if(graph.layers(), reads_input) == 1 &&
           std::ranges::count(graph.outputs(), first.name) == 0;
}

}  // namespace

void adapt_to_pictures(Blueprint& blueprint) {
    if (blueprint.input_names().size() != 1 || blueprint.leaves_outputs_open()) return;
    const Shape shape = blueprint.input_shape().value_or(Shape());
    if (shape.rank() != 3 || !counts_colours(shape[0]) || counts_colours(shape[2])) return;

    Json description = *blueprint.description;
    Fields fields = Fields::reading(description);
    const Graph old = Graph::read(fields);
    if (old.layers().empty()) return;
    Graph graph;
    const std::string input = graph.input(old.inputs().front().name, {shape[1], shape[2], shape[0]});
    const bool drops_first = starts_by_moving_channels(old);
    const std::string replaced = drops_first ? old.layers().front().name : input;
    const std::string source =
        drops_first ? input : graph.add(Transpose{.axes = {2, 0, 1}}, input, input + ".channels_first");
    for (LayerDefinition layer : std::span(old.layers()).subspan(drops_first ? 1 : 0)) {
        std::ranges::replace(layer.from, replaced, source);
        graph.add(std::move(layer));
    }
    graph.set_outputs(old.outputs());

    description.erase("blocks");
    description.update(graph.to_JSON());
    blueprint.description = std::make_shared<Json>(std::move(description));
}

}  // namespace lamina
