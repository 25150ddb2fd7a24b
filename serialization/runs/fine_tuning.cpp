#include <lamina/framework/core/fail.h>
#include <lamina/serialization/runs/fine_tuning.h>
#include <lamina/serialization/table/cell.h>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <set>

namespace lamina {
namespace {

/// Null if the layer has no width of its own.
const char* width_key(const Json& layer) {
    for (const char* key : {"units", "filters"})
        if (layer.contains(key)) return key;
    return nullptr;
}

std::string layer_of(const NamedTensor& weight) { return weight.name.substr(0, weight.name.rfind('.')); }

bool holds(const Names& names, const std::string& name) { return std::ranges::find(names, name) != names.end(); }

/// Judges by the last width that the description states.
bool has_room_for(const Json& description, size_t classes) {
    const Json* width = nullptr;
    if (const auto layers = description.find("layers"); layers != description.end())
        for (const Json& layer : *layers)
            if (const char* key = width_key(layer)) width = &layer[key];
    return !width || *width == classes || (*width == 1 && classes == 2);
}

bool is_same_target(const TableEncoding::Target& a, const TableEncoding::Target& b) {
    return loose_name(a.name) == loose_name(b.name) && a.classes == b.classes;
}

}  // namespace

Names head_layers(const Graph& graph) {
    const Names outputs = graph.outputs();
    std::set<size_t> reached;
    for (const std::string& output : outputs) reached.insert(graph.value_index(output));

    Names head;
    for (size_t position = graph.layers().size(); position-- > 0;) {
        const LayerDefinition& layer = graph.layers()[position];
        if (!reached.contains(graph.inputs().size() + position)) continue;
        head.insert(head.begin(), layer.name);
        if (width_key(layer.to_JSON())) continue;
        for (const std::string& source : layer.from) reached.insert(graph.source(source).value);
    }
    return head;
}

void open_head(Blueprint& blueprint) {
    blueprint.classes.clear();
    if (blueprint.leaves_outputs_open()) return;
    Json description = *blueprint.description;
    Fields fields = Fields::reading(description);
    const Graph graph = within(blueprint.origin, [&] { return Graph::read(fields); });
    const Names head = head_layers(graph);

    description["layers"] = graph.to_JSON().at("layers");
    description.erase("blocks");
    description.erase("classes");
    for (Json& layer : description["layers"])
        if (const char* key = width_key(layer); key && holds(head, layer.at("name").get<std::string>()))
            layer[key] = "auto";
    blueprint.description = std::make_shared<Json>(std::move(description));
}

void start_from(const Path& weights, Blueprint& blueprint, bool new_head) {
    if (!blueprint.description) {
        blueprint = load_blueprint(weights);
        if (!blueprint.weights) fail("{}: this is a description, and has no weights", weights.string());
        open_head(blueprint);
        return;
    }
    const std::vector<std::string> own_classes = blueprint.classes;
    load_weights(weights, blueprint);
    if (blueprint.leaves_outputs_open()) return;
    if (new_head || !has_room_for(*blueprint.description, blueprint.classes.size())) blueprint.classes = own_classes;
    if (blueprint.weights && blueprint.weights->classes != blueprint.classes && blueprint.preprocessing &&
        blueprint.preprocessing->table)
        blueprint.preprocessing->table->targets.clear();
}

bool transfer_weights(const Blueprint::Weights& weights, const std::optional<Preprocessing>& trained_with, Model& model,
                      bool new_head) {
    const Names head = head_layers(model.network.graph());
    const NamedTensors own = model.network.get_weights();
    const auto is_in_head = [&](const NamedTensor& weight) { return holds(head, layer_of(weight)); };
    const auto is_given = [&](const NamedTensor& weight) {
        const auto given = std::ranges::find(weights.tensors, weight.name, &NamedTensor::name);
        return given != weights.tensors.end() && given->tensor.shape == weight.tensor.shape;
    };
    const bool has_other_classes =
        !weights.classes.empty() && !model.classes.empty() && weights.classes != model.classes;
    const bool head_fits =
        std::ranges::all_of(own, [&](const auto& weight) { return !is_in_head(weight) || is_given(weight); });
    const bool has_body = !std::ranges::all_of(own, is_in_head);
    new_head = new_head || has_other_classes || (!head_fits && has_body);
    if (trained_with && trained_with->table && model.preprocessing && model.preprocessing->table) {
        const std::vector<TableEncoding::Target>& learnt = trained_with->table->targets;
        std::vector<TableEncoding::Target>& targets = model.preprocessing->table->targets;
        new_head = new_head || !std::ranges::equal(learnt, targets, is_same_target);
        for (size_t target = 0; !new_head && target < targets.size(); ++target)
            targets[target].scaling = learnt[target].scaling;
    }

    NamedTensors tensors = weights.tensors;
    if (new_head) {
        // The old head may have had another name. A parameter's own name may hold a dot, as "out_proj.weight" does.
        Names layers;
        for (const Layer& layer : model.network.layers()) layers.push_back(layer.name());
        const auto has_layer = [&](const NamedTensor& given) {
            return holds(layers, layer_of(given)) || std::ranges::count(own, given.name, &NamedTensor::name) > 0;
        };
        std::erase_if(tensors, [&](const auto& given) { return is_in_head(given) || !has_layer(given); });
        std::ranges::copy_if(own, std::back_inserter(tensors), is_in_head);
    }
    within(weights.file, [&] { model.network.set_weights(tensors); });
    model.has_weights = true;
    return new_head;
}

}  // namespace lamina
