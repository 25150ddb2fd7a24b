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

class LayerBuilder {
public:
    LayerBuilder(const Graph& graph, std::vector<std::optional<IntegerRange>>& integers)
        : graph_(graph), integers_(integers), is_read_(graph.inputs().size()) {}

    std::vector<Layer> build() && {
        if (graph_.layers().empty()) fail("a network needs at least one layer");
        require_every_layer_used(graph_);
        for (const LayerDefinition& definition : graph_.layers()) add(definition);
        return std::move(layers_);
    }

private:
    void add(const LayerDefinition& definition) {
        std::vector<Shape> input_shapes;
        for (const std::string& source : definition.from) input_shapes.push_back(value_named(source).spec.shape);
        Layer layer(definition, std::move(input_shapes));

        for (const auto& op : layer.operators())
            for (size_t i = 0; i < op->input_slots.size(); ++i)
                if (const size_t slot = op->input_slots[i]; slot < definition.from.size())
                    within(fmt::format("layer '{}', reading '{}'", definition.name, definition.from[slot]),
                           [&] { connect(definition.from[slot], *op, i); });
        if (!definition.tied_to.empty())
            within("layer '" + definition.name + "'", [&] { layer.tie_to(earlier_layer(definition.tied_to)); });
        layers_.push_back(std::move(layer));
    }

    // An input of the network holds integers if its first reader takes them.
    void connect(const std::string& name, const Operator& reader, size_t input) {
        const std::optional<IntegerRange> taken = reader.integers(input);
        if (const size_t value = graph_.source(name).value; value < is_read_.size()) {
            std::optional<IntegerRange>& held = integers_[value];
            if (!is_read_[value]) held = taken;
            if (held && taken) held = {std::max(held->least, taken->least), std::min(held->most, taken->most)};
            is_read_[value] = true;
        }
        const Layer::Output source = value_named(name);
        if (!reader.accepts(input, source.spec.type))
            fail("that is not the kind of values that its input {} takes{}", input,
                 taken ? ": whole numbers, from an input that no layer reads as real ones" : "");
        if (source.producer) reader.check_producer(input, *source.producer);
    }

    [[nodiscard]] Layer::Output value_named(const std::string& name) const {
        const auto [value, output] = graph_.source(name);
        if (value >= is_read_.size()) return layers_[value - is_read_.size()].output(output);
        return {{.shape = graph_.inputs()[value].shape, .type = integers_[value] ? Element::Int32 : Element::Compute}};
    }

    [[nodiscard]] const Layer& earlier_layer(const std::string& name) const {
        const auto found = std::ranges::find(layers_, name, &Layer::name);
        if (found == layers_.end()) fail("is tied to '{}', which is not an earlier layer", name);
        return *found;
    }

    const Graph& graph_;
    std::vector<std::optional<IntegerRange>>& integers_;
    std::vector<bool> is_read_;  ///< For each input.
    std::vector<Layer> layers_;
};

}  // namespace

Network::Network(const ParameterStore* shared, Graph graph, const Execution& execution)
    : graph_(std::move(graph)),
      execution_(execution),
      integers_(graph_.inputs().size()),
      layers_(LayerBuilder(graph_, integers_).build()),
      store_(layers_, execution_, shared) {}

Network::Network(Graph graph, const Execution& execution) : Network(nullptr, std::move(graph), execution.resolved()) {
    initialize(0);
}

Network::Network(Graph graph, const Execution& execution, const NamedTensors& weights)
    : Network(nullptr, std::move(graph), execution.resolved()) {
    set_weights(weights);
}

Network::Network(const Shape& input_shape, const std::vector<LayerDefinition>& layers, const Execution& execution)
    : Network(Graph(input_shape, layers), execution) {}

Network Network::replica() const {
    Execution alone = execution_;
    alone.threads = 1;
    return {&store_, graph_, alone};
}

Network Network::from_JSON(const Json& json, const Execution& execution) {
    return Network(Graph::from_JSON(json), execution);
}

Json Network::to_JSON() const { return graph_.to_JSON(); }

Network Network::to(const Execution& execution) const { return {graph_, execution, get_weights()}; }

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

    return {std::move(graph), execution_, get_weights()};
}

void Network::initialize(std::uint64_t seed) {
    store_.wait_for_users();
    // Backwards, so that tied parameters end with their owners' values.
    for (size_t layer = layers_.size(); layer-- > 0;) {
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
