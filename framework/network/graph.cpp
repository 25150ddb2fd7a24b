#include <lamina/framework/core/fail.h>
#include <lamina/framework/network/blocks.h>
#include <lamina/framework/network/graph.h>

#include <nlohmann/json.hpp>

namespace lamina {

Graph::Graph(const Shape& input_shape, const std::vector<LayerDefinition>& layers) {
    input("input", input_shape);
    for (const LayerDefinition& layer : layers) add(layer);
}

void Graph::declare(const std::string& name) {
    constexpr size_t longest_name = 1024;
    if (name.empty()) fail("a name cannot be empty");
    if (name.size() > longest_name) fail("a name may take at most {} bytes, not {}", longest_name, name.size());
    if (!value_indices_.emplace(name, value_indices_.size()).second)
        fail("the name '{}' is used twice; give each input and layer its own", name);
}

std::string Graph::input(std::string name, const Shape& shape) {
    constexpr size_t most_inputs = 1000;
    if (inputs_.size() == most_inputs) fail("a network may have at most {} inputs", most_inputs);
    if (!layers_.empty()) fail("input '{}': declare the inputs before the layers", name);
    if (shape.rank() == 0 || shape.rank() >= Shape::max_rank || shape.size() == 0 || shape.size() > max_elements)
        fail("input '{}': the shape {} must have 1 to {} axes, not counting the batch, and 1 to {} elements", name,
             to_string(shape), Shape::max_rank - 1, max_elements);
    declare(name);
    inputs_.push_back({name, shape});
    return name;
}

std::string Graph::add(LayerDefinition layer, Names from, std::string name) {
    if (!name.empty()) layer.name = std::move(name);
    if (!from.empty()) layer.from = std::move(from);
    if (layer.name.empty()) layer.name = fmt::format("{}_{}", layer.settings.type(), layers_.size());

    within("layer '" + layer.name + "'", [&] {
        if (layer.from.empty() && layers_.empty() && inputs_.size() != 1)
            fail("the network has {} inputs, so the first layer must name its own with 'from'", inputs_.size());
        if (layer.from.empty()) layer.from = layers_.empty() ? inputs_.front().name : layers_.back().name;
        for (const std::string& read : layer.from) std::ignore = source(read);
    });
    declare(layer.name);
    return layers_.emplace_back(std::move(layer)).name;
}

void Graph::set_outputs(Names layers) {
    for (const std::string& name : layers)
        if (value_index(name) < inputs_.size()) fail("the output '{}' is an input; name a layer", name);
    outputs_ = std::move(layers);
}

Names Graph::outputs() const { return outputs_.empty() && !layers_.empty() ? Names(layers_.back().name) : outputs_; }

Graph::Source Graph::source(const std::string& name) const {
    const size_t colon = name.rfind(':');
    if (colon == std::string::npos || value_indices_.contains(name)) return {value_index(name), ""};
    const size_t value = value_index(name.substr(0, colon));
    if (value < inputs_.size()) fail("'{}' names an output of an input; only layers have those", name);
    return {value, name.substr(colon + 1)};
}

size_t Graph::value_index(const std::string& name) const {
    if (const auto found = value_indices_.find(name); found != value_indices_.end()) return found->second;
    std::vector<std::string> known(value_indices_.size());
    for (const auto& [value, index] : value_indices_) known[index] = value;
    fail("{}", unknown_name_message("input or earlier layer", name, known));
}

Graph Graph::read(Fields& fields) {
    std::string schema;  // For editors.
    fields.optional("$schema", schema);
    Index version = format_version;
    fields.optional("version", version, positive_count);
    if (version > format_version)
        fail("the description has format version {}, and this Lamina reads up to {}; upgrade it", version,
             format_version);

    const Json* inputs = fields.child("inputs");
    const Json* blocks = fields.child("blocks");
    const Json* layers = fields.child("layers");
    Names outputs;
    fields.optional("outputs", outputs);
    if (!inputs || !layers) fields.finish();  // A misspelt key is the likelier fault.
    if (!inputs || !inputs->is_object() || inputs->empty())
        fail(R"({}: expected names with shapes, such as {{"image": [28, 28, 1]}})", fields.path_of("inputs"));

    Graph graph;
    for (const auto& [name, extents] : inputs->items()) {
        Shape shape;
        Fields::reading(*inputs, fields.path_of("inputs")).required(name, shape, positive_count);
        graph.input(name, shape);
    }
    BlockExpander expander(graph, blocks, fields.path_of("blocks"));
    expander.add_layers(layers ? *layers : Json(), fields.path_of("layers"));
    for (std::string& output : outputs) output = expander.resolve(output);
    within(fields.path_of("outputs"), [&] { graph.set_outputs(outputs); });
    return graph;
}

Graph Graph::from_JSON(const Json& json) {
    Fields fields = Fields::reading(json);
    Graph graph = read(fields);
    fields.finish();
    return graph;
}

Json Graph::to_JSON() const {
    Json json{{"version", format_version}, {"inputs", Json::object()}, {"layers", Json::array()}};
    for (const auto& [name, shape] : inputs_) json["inputs"][name] = std::vector(shape.begin(), shape.end());

    std::string previous = inputs_.size() == 1 ? inputs_.front().name : "";
    for (LayerDefinition layer : layers_) {
        if (layer.from == Names(previous)) layer.from.clear();
        json["layers"].push_back(layer.to_JSON());
        previous = layer.name;
    }
    if (!outputs_.empty()) json["outputs"] = static_cast<const std::vector<std::string>&>(outputs_);
    return json;
}

}  // namespace lamina
