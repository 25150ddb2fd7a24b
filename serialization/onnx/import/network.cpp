// Finds a graph's batch, and makes a network of what the graph does to each sample.

#include <lamina/serialization/json_text.h>
#include <lamina/serialization/onnx/file.h>
#include <lamina/serialization/onnx/import/network.h>
#include <lamina/serialization/onnx/import/translation.h>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <set>

namespace lamina::onnx::importing {
namespace {

constexpr Index newest_opset = 25;

struct Input {
    const Port* port;
    Integers extents;
    std::optional<size_t> batch_axis{};
};

std::string name_of_axis(const Port& port, size_t axis) {
    const std::string name = port.shape ? port.shape->at(axis).name : "";
    return name.empty() ? fmt::format("{}:{}", port.name, axis) : name;
}

/// The one axis that stays open is the batch.
Input input_of(const Port& port, const AxisSizes& sizes, std::set<std::string>& open_names) {
    if (!port.type || !port.shape) fail("the input {:?} is not a tensor of numbers with a shape", port.name);
    Input input{&port, {}};
    for (size_t axis = 0; const Dimension& dimension : *port.shape) {
        const std::string name = name_of_axis(port, axis);
        if (!dimension.size) open_names.insert(name);
        const bool is_open = !dimension.size && !sizes.contains(name);
        if (is_open && input.batch_axis)
            fail(
                "the input {:?} leaves the axes {:?} and {:?} open, and only the batch may be; give the other a size, "
                "as in --axis {}=128",
                port.name, name_of_axis(port, *input.batch_axis), name, name);
        if (is_open) input.batch_axis = axis;
        input.extents.push_back(is_open ? 1 : dimension.size.value_or(sizes.contains(name) ? sizes.at(name) : 0));
        ++axis;
    }
    if (input.extents.size() > Shape::max_rank || product(input.extents) == 0)
        fail("the input {:?} is shaped {}, which is empty or has too many axes", port.name, printed(input.extents));
    return input;
}

/// What constants may take while a graph is imported.
Index budget_for(const Graph& graph) {
    Index bytes = 0;
    for (const auto& named : graph.initializers) bytes += named.second.values.bytes();
    for (const Node& node : graph.nodes)
        for (const auto& named : node.attributes)
            if (const auto* array = std::get_if<Array>(&named.second)) bytes += array->values.bytes();
    return 16 * bytes + (Index{512} << 20U);
}

Value add_input(Builder& builder, const Input& input) {
    Integers extents = input.extents;
    const size_t axis = input.batch_axis.value_or(0);
    if (input.batch_axis) extents.erase(extents.begin() + static_cast<Index>(axis));
    const Shape shape = extents.empty() ? Shape{1} : Shape(extents);
    builder.draft.layers.push_back({.type = "input", .shape = shape, .scope = input.port->name});

    Value value = builder.value_of(builder.draft.layers.size() - 1);
    if (input.batch_axis) extents.insert(extents.begin(), builder.batch());
    value = builder.reshape(value, extents);
    if (input.batch_axis) value = value.transposed(moving(extents.size(), 0, axis));
    return value.typed(input.port->type.value_or(DataType::F32), input.port->is_bool);
}

/// `likely_axis` is that of the inputs' batch, if they have one.
Value with_batch_first(const Builder& builder, Value output, std::optional<size_t> likely_axis) {
    for (size_t axis = 0; axis < output.rank(); ++axis) {
        // A batch of one leaves no trace.
        const bool may_be_one = builder.batch() == 1 && likely_axis && axis == *likely_axis && output.extent(axis) == 1;
        if (output.view.has_batch(axis) || may_be_one) return output.transposed(moving(output.rank(), axis, 0));
    }
    if (!likely_axis || output.rank() == 0 || output.extent(0) != 1)
        output.view.axes.insert(output.view.axes.begin(), Digits());
    return output;
}

bool is_recurrent(const Graph& graph) {
    return std::ranges::any_of(
        graph.nodes, [](const Node& node) { return node.type == "LSTM" || node.type == "GRU" || node.type == "RNN"; });
}

/// Unless it `moves_batch` to the front, an output must have it there.
Finished import_batch(const Graph& graph, const std::vector<Input>& inputs, Index batch, bool moves_batch = true) {
    Builder builder(batch, budget_for(graph));
    Values values;
    for (const Input& input : inputs) values.push_back(add_input(builder, input));
    for (size_t i = 0; const Value& output : translate(graph, builder, values)) {
        const std::string& name = graph.outputs[i++].name;
        if (output.is_constant()) fail("the output {:?} does not depend on the inputs' values", name);
        const Value samples = with_batch_first(builder, output, inputs.front().batch_axis);
        if (samples.extent(0) != batch || (batch > 1 && !moves_batch && !output.view.has_batch(0)))
            throw MixesSamples(fmt::format("the output {:?}", name));
        builder.draft.outputs.emplace_back(name, builder.read(samples));
    }
    simplify(builder.draft);
    return finish(builder.draft, builder.constants);
}

/// The message, or an empty one if the graph is imported.
std::string fault_with_one_sample(const Graph& graph, const std::vector<Input>& inputs) {
    try {
        std::ignore = import_batch(graph, inputs, 1);
        return "";
    } catch (const Error& error) {
        return error.what();
    }
}

/// Shapes are worked out for two sizes of batch, which must give one network.
Finished import_open_batch(const Graph& graph, const std::vector<Input>& inputs) {
    const Input& open = *std::ranges::find_if(inputs, [](const Input& input) { return input.batch_axis.has_value(); });
    const std::string axis = name_of_axis(*open.port, open.batch_axis.value_or(0));
    for (const Input& input : inputs)
        if (!input.batch_axis)
            fail("the input {:?} has no open axis for the batch, as {:?} has; fix that with --axis {}=1",
                 input.port->name, open.port->name, axis);
    try {
        Finished first = import_batch(graph, inputs, 2);
        const Finished second = import_batch(graph, inputs, 3);
        Constants constants(budget_for(graph));
        const auto are_equal = [&](const auto& a, const auto& b) { return constants.are_equal(a.second, b.second); };
        if (*first.description != *second.description || !std::ranges::equal(first.weights, second.weights, are_equal))
            throw MixesSamples("the model's arithmetic on shapes");
        return first;
    } catch (const MixesSamples& where) {
        fail(
            "the open axis {:?} is not a batch, since {} does not keep its entries apart; give it a size, as in "
            "--axis {}=1",
            axis, where.what(), axis);
    } catch (const Error& error) {
        if (fault_with_one_sample(graph, inputs) == error.what()) throw;
        fail(
            "{}\nThe open axis {:?} was taken for a batch of 2 or 3. If the model needs one size there, give it, as in "
            "--axis {}=1",
            error.what(), axis, axis);
    }
}

/// The batch is the first axis or, as ONNX's recurrent operators have it, the second. Failing those, all is one sample.
Finished import_fixed_batch(const Graph& graph, std::vector<Input> inputs) {
    const Integers& first = inputs.front().extents;
    for (size_t axis = 0; axis < std::min<size_t>(is_recurrent(graph) ? 2 : 1, first.size()); ++axis) {
        for (Input& input : inputs) input.batch_axis = input.extents.size() == 1 ? 0 : axis;
        const auto agrees = [&](const Input& input) {
            return input.batch_axis < input.extents.size() &&
                   input.extents[input.batch_axis.value_or(0)] == first[axis];
        };
        try {
            if (std::ranges::all_of(inputs, agrees))
                return import_batch(graph, inputs, first[axis], is_recurrent(graph));
        } catch (const MixesSamples&) {
            continue;
        }
    }
    for (Input& input : inputs) input.batch_axis.reset();
    try {
        return import_batch(graph, inputs, 1);
    } catch (const MixesSamples& where) {
        fail("{} works on a batch that is not that of the inputs, which is not supported", where.what());
    }
}

/// What Lamina's own export notes beside the graph.
void adopt_metadata(const Graph& graph, Blueprint& blueprint) {
    const auto with_key = [&](const char* key, const auto& read) {
        if (graph.metadata.contains(key)) within(key, [&] { read(parse_JSON(graph.metadata.at(key))); });
    };
    with_key("lamina.classes", [&](const Json& json) { blueprint.classes = read_classes(json); });
    with_key("lamina.training", [&](const Json& json) { blueprint.training = TrainingOptions::from_JSON(json); });
    with_key("lamina.preprocessing", [&](const Json& json) {
        blueprint.preprocessing = Preprocessing::from_JSON(json, blueprint.input_names());
    });

    // A model that takes bytes scales them itself.
    const auto takes_bytes = [](const Port& port) { return port.type == DataType::U8; };
    if (blueprint.preprocessing || std::ranges::none_of(graph.inputs, takes_bytes)) return;
    Preprocessing& preprocessing = blueprint.preprocessing.emplace();
    for (const Port& port : graph.inputs)
        preprocessing.inputs.push_back(takes_bytes(port) ? Preprocessing::Input{1} : Preprocessing::Input());
}

}  // namespace

Blueprint blueprint_of(const Graph& graph, const AxisSizes& sizes, const std::string& origin) {
    if (graph.opset < 1) fail("the file names no opset, so it is damaged or truncated; export or copy it again");
    if (graph.opset > newest_opset)
        fail("the model has opset {}, and Lamina reads up to {}; export it with one of those", graph.opset,
             newest_opset);
    if (graph.inputs.empty() || graph.outputs.empty()) fail("the model needs an input and an output");

    std::vector<Input> inputs;
    inputs.reserve(graph.inputs.size());
    std::set<std::string> open_names;
    for (const Port& port : graph.inputs) inputs.push_back(input_of(port, sizes, open_names));
    for (const auto& sized : sizes)
        if (!open_names.contains(sized.first))
            fail("{}", unknown_name_message("open axis", sized.first, {open_names.begin(), open_names.end()}));
    const bool is_open = std::ranges::any_of(inputs, [](const Input& input) { return input.batch_axis.has_value(); });
    const Finished network = is_open ? import_open_batch(graph, inputs) : import_fixed_batch(graph, inputs);

    Blueprint blueprint = Blueprint::from_JSON(*network.description, origin);
    adopt_metadata(graph, blueprint);
    auto& weights = blueprint.weights.emplace(Blueprint::Weights{origin, {}, blueprint.classes});
    Constants constants(budget_for(graph));
    for (const auto& [name, weight] : network.weights)
        weights.tensors.push_back({name, constants.dense(weight).reshaped(Shape(weight.extents()))});
    return blueprint;
}

}  // namespace lamina::onnx::importing

namespace lamina {

Blueprint import_onnx(const Path& path, const AxisSizes& sizes) {
    return within(path.string(),
                  [&] { return onnx::importing::blueprint_of(onnx::read_graph(path), sizes, path.string()); });
}

}  // namespace lamina
