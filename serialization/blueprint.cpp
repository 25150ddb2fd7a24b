#include <lamina/framework/core/fail.h>
#include <lamina/operators/losses/losses.h>
#include <lamina/serialization/blueprint.h>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <set>

namespace lamina {
namespace {

bool is_open(const Json& value) { return value.is_string() && value.get_ref<const std::string&>() == "auto"; }

/// Null unless `object` is one, and has the key.
template <class Object>
Object* member(Object* object, const char* key) {
    return object && object->is_object() && object->contains(key) ? &(*object)[key] : nullptr;
}

constexpr std::array output_keys{"units", "filters"};

/// Calls `visit` with each layer that leaves one of those keys to the data, and the value that does.
template <class Object, class Visit>
void visit_open_widths(Object* description, std::span<const char* const> keys, const Visit& visit) {
    if (Object* const layers = member(description, "layers"))
        for (Object& layer : *layers)
            for (const char* key : keys)
                if (Object* const width = member(&layer, key); width && is_open(*width)) visit(layer, *width);
}

Index width_of(const Json& layer, const Widths& widths) {
    const Json* const name = member(&layer, "name");
    for (const auto& [output, width] : widths.named_outputs)
        if (name && *name == output) return width;
    return widths.outputs;
}

[[noreturn]] void fail_without_data(std::string_view what) {
    fail(R"({} is "auto", which only training data can settle; use the trained model, or write the size)", what);
}

Json with_widths(Json description, const Widths& widths) {
    if (Json* const inputs = member(&description, "inputs"); inputs && inputs->is_object()) {
        size_t input = 0;
        for (Json& shape : *inputs) {
            if (is_open(shape) && input >= widths.inputs.size()) fail_without_data("an input's shape");
            if (is_open(shape)) shape = std::vector(widths.inputs[input].begin(), widths.inputs[input].end());
            ++input;
        }
    }
    visit_open_widths(&description, output_keys, [&](const Json& layer, Json& width) {
        width = width_of(layer, widths);
        if (width == 0) fail_without_data("a layer's width");
    });
    visit_open_widths(&description, std::array{"vocabulary"}, [&](const Json& /*layer*/, Json& ids) {
        ids = widths.vocabulary;
        if (ids == 0) fail(R"(a vocabulary is "auto", which only text can settle; train on text, or write the size)");
    });
    return description;
}

Graph read_graph(const Json& description) {
    Fields fields = Fields::reading(description);
    for (const char* key : {"training", "classes", "data"}) fields.child(key);
    Graph graph = Graph::read(fields);
    fields.finish();
    return graph;
}

Network network_of(const Blueprint& blueprint, const Graph& graph, const Execution& execution) {
    const auto untrained = [&] { return within(blueprint.origin, [&] { return Network(graph, execution); }); };
    if (!blueprint.weights) return untrained();
    try {
        return {graph, execution, blueprint.weights->tensors};
    } catch (const Error& error) {
        std::ignore = untrained();  // Throws if the description is at fault, and not the weights.
        fail_within(blueprint.weights->file, error);
    }
}

}  // namespace

std::vector<std::string> read_classes(const Json& json) {
    const auto is_name = [](const Json& name) { return name.is_string(); };
    if (!json.is_array() || !std::ranges::all_of(json, is_name))
        fail(R"(expected a list of names, such as ["cat", "dog"])");
    return json.get<std::vector<std::string>>();
}

void check_classes(const std::vector<std::string>& classes, const Network& network) {
    const Index scores = network.output_shape().back();
    const bool is_binary = scores == 1 && classes.size() == 2;
    if (!classes.empty() && std::ssize(classes) != scores && !is_binary)
        fail("there are {} names, but the output scores {} classes; give one name for each", classes.size(), scores);
    std::set<std::string_view> seen;
    for (const std::string& name : classes) {
        if (name.empty()) fail("a name is empty; give each class its own name");
        if (!seen.insert(name).second) fail("'{}' appears twice; give each class its own name", name);
    }
}

Blueprint Blueprint::from_JSON(Json description, std::string origin) {
    Blueprint blueprint{.origin = std::move(origin), .description = std::make_shared<Json>(std::move(description))};
    const Json* const json = blueprint.description.get();
    within(blueprint.origin, [&] {
        // Data are opened by the names of the inputs, so a fault there must not wait for `build`.
        if (blueprint.input_names().empty()) std::ignore = read_graph(*json);
        if (const Json* const block = member(json, "training")) blueprint.training = TrainingOptions::from_JSON(*block);
        if (const Json* const names = member(json, "classes"))
            blueprint.classes = within("classes", [&] { return read_classes(*names); });
    });
    return blueprint;
}

Blueprint Blueprint::of(const Model& model) {
    Json description = model.network.to_JSON();
    if (model.data_settings && !model.preprocessing) description["data"] = *model.data_settings;
    return {.origin = "the model",
            .description = std::make_shared<Json>(std::move(description)),
            .training = model.training,
            .classes = model.classes,
            .preprocessing = model.preprocessing};
}

Json Blueprint::to_JSON() const {
    Json json = description ? *description : Json::object();
    if (!classes.empty()) json["classes"] = classes;
    if (training) json["training"] = training->to_JSON();
    return json;
}

Names Blueprint::input_names() const {
    Names names;
    if (const Json* const inputs = member(description.get(), "inputs"); inputs && inputs->is_object())
        for (const auto& input : inputs->items()) names.push_back(input.key());
    return names;
}

std::optional<Shape> Blueprint::input_shape(size_t input) const {
    if (!description) return std::nullopt;
    const Json& inputs = description->at("inputs");
    const std::string name = input_names().at(input);
    if (is_open(inputs.at(name))) return std::nullopt;
    Shape shape;
    within(origin, [&] { Fields::reading(inputs, "inputs").required(name, shape, positive_count); });
    return shape;
}

bool Blueprint::leaves_outputs_open() const {
    bool has_open_width = !description;
    visit_open_widths(description.get(), output_keys,
                      [&](const Json& /*layer*/, const Json& /*width*/) { has_open_width = true; });
    return has_open_width;
}

const Json* Blueprint::data_settings() const { return member(description.get(), "data"); }

Blueprint::Task task_of(const OutputLoss& loss) {
    if (loss.loss.type() == CrossEntropy::type) return Blueprint::Task::Classes;
    return loss.loss.type() == BinaryCrossEntropy::type ? Blueprint::Task::YesOrNo : Blueprint::Task::Values;
}

Blueprint::Task Blueprint::task() const {
    return training && training->loss.size() == 1 ? task_of(training->loss.front()) : Task::Unknown;
}

Model Blueprint::build(const Execution& execution, const Widths& widths) const {
    if (!description) fail("there is no description to build a network from");
    const Execution resolved = execution.resolved();  // A missing device is not the file's fault.
    const Graph graph = within(origin, [&] { return read_graph(with_widths(*description, widths)); });
    Model model{network_of(*this, graph, resolved), training, preprocessing, classes, weights.has_value()};
    within(origin, [&] { within("classes", [&] { check_classes(classes, model.network); }); });
    if (data_settings()) model.data_settings = {description, data_settings()};
    if (!weights && training && training->seed != 0)
        model.network.initialize(static_cast<std::uint64_t>(training->seed));
    return model;
}

}  // namespace lamina
