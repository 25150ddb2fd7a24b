#include <lamina/framework/core/fail.h>
#include <lamina/framework/core/random.h>
#include <lamina/framework/network/network.h>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <unordered_set>

namespace lamina {
namespace {

// A layer that nothing reads would cost time and never learn; it nearly always means a wrong `from`.
void require_every_layer_used(const Graph& graph) {
    const Names outputs = graph.outputs();
    std::unordered_set<std::string> used(outputs.begin(), outputs.end());
    for (const LayerDefinition& layer : graph.layers()) used.insert(layer.from.begin(), layer.from.end());
    for (const LayerDefinition& layer : graph.layers())
        if (!used.contains(layer.name))
            fail("layer '{}': nothing reads its output; name it in a later layer's 'from', or in 'outputs'",
                 layer.name);
}

std::vector<Layer> build_layers(const Graph& graph) {
    if (graph.layers().empty()) fail("a network needs at least one layer");
    require_every_layer_used(graph);

    std::vector<Layer> layers;
    const auto value_named = [&](const std::string& name) {
        const auto [value, output] = graph.source(name);
        const size_t inputs = graph.inputs().size();
        return value < inputs ? Layer::Output{{.shape = graph.inputs()[value].shape}}
                              : layers[value - inputs].output(output);
    };
    for (const LayerDefinition& definition : graph.layers()) {
        std::vector<Shape> input_shapes;
        for (const std::string& source : definition.from) input_shapes.push_back(value_named(source).spec.shape);
        const Operator& first = *layers.emplace_back(definition, std::move(input_shapes)).operators().front();
        for (size_t i = 0; i < definition.from.size(); ++i)
            within(fmt::format("layer '{}', reading '{}'", definition.name, definition.from[i]), [&] {
                const Layer::Output source = value_named(definition.from[i]);
                if (!first.accepts(i, source.spec.type))
                    fail("that is not the kind of values that its input {} takes", i);
                if (source.producer) first.check_producer(i, *source.producer);
            });
    }
    return layers;
}

}  // namespace

Network::Network(Graph graph, const Execution& execution)
    : graph_(std::move(graph)),
      execution_(execution.resolved()),
      layers_(build_layers(graph_)),
      store_(layers_, execution_) {
    initialize(0);
}

Network::Network(const Shape& input_shape, const std::vector<LayerDefinition>& layers, const Execution& execution)
    : Network(Graph(input_shape, layers), execution) {}

Network Network::from_JSON(const Json& json, const Execution& execution) {
    return Network(Graph::from_JSON(json), execution);
}

Json Network::to_JSON() const { return graph_.to_JSON(); }

Network Network::to(const Execution& execution) const {
    Network network(graph_, execution);
    network.set_weights(get_weights());
    return network;
}

Network Network::with_frozen(const Names& layers) const {
    for (const std::string& name : layers)
        if (graph_.value_index(name) < graph_.inputs().size()) fail("'{}' is an input; only layers are frozen", name);

    Graph graph;
    for (const Graph::Input& input : graph_.inputs()) graph.input(input.name, input.shape);
    for (LayerDefinition layer : graph_.layers()) {
        layer.frozen = std::ranges::find(layers, layer.name) != layers.end();
        graph.add(std::move(layer));
    }
    graph.set_outputs(graph_.outputs());

    Network network(std::move(graph), execution_);
    network.set_weights(get_weights());
    return network;
}

void Network::initialize(std::uint64_t seed) {
    store_.wait_for_users();
    for (size_t layer = 0; layer < layers_.size(); ++layer) {
        size_t position = 0;
        for (const auto& op : layers_[layer].operators())
            op->set_parameters_random(RandomSequence(seed).branch(layer).branch(position++).key());
    }
}

NamedTensors Network::get_weights() const { return store_.get_weights(); }

void Network::set_weights(const NamedTensors& weights) { store_.set_weights(weights); }

Shape Network::output_shape(size_t output) const {
    if (output >= output_count())
        fail("the network has {} output(s), so there is no output {}", output_count(), output);
    return layers_[graph_.value_index(graph_.outputs()[output]) - graph_.inputs().size()].output_shape();
}

Index Network::parameter_count() const {
    Index count = 0;
    for (const Layer& layer : layers_) count += layer.parameter_count();
    return count;
}

Index Network::trainable_count() const {
    Index count = 0;
    for (size_t i = 0; i < layers_.size(); ++i)
        if (!graph_.layers()[i].frozen) count += layers_[i].parameter_count();
    return count;
}

}  // namespace lamina
