#include <lamina/framework/core/fail.h>
#include <lamina/operators/layers/basic.h>
#include <lamina/operators/linear/bias_op.h>
#include <lamina/operators/linear/linear_op.h>
#include <lamina/operators/rearrangement/reshape_op.h>
#include <lamina/operators/rearrangement/tiling_ops.h>
#include <lamina/serialization/json_text.h>
#include <lamina/serialization/onnx/export/exporters.h>
#include <lamina/serialization/onnx/export/port_scaling.h>
#include <lamina/serialization/onnx/file.h>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace lamina::onnx::exporting {
namespace {

/// The first with Gelu.
constexpr Index written_opset = 20;

/// The bias that follows the layer's operator at `position`, if that is linear and nothing else reads its result.
const Operator* bias_after(const Layer& layer, size_t position) {
    const auto& operators = layer.operators();
    const Operator& op = *operators[position];
    if (!dynamic_cast<const LinearOp*>(&op) || position + 1 == operators.size()) return nullptr;
    const auto reads_it = [&](const auto& other) {
        return std::ranges::count(other->input_slots, op.output_slots[0]) > 0;
    };
    const auto& next = operators[position + 1];
    return reads_it(next) && std::ranges::count_if(operators, reads_it) == 1 ? dynamic_cast<const BiasOp*>(next.get())
                                                                             : nullptr;
}

/// These layers show their operator one channel for each slope, where ONNX broadcasts.
bool only_regroups(const Layer& layer, const Operator& op) {
    return dynamic_cast<const ReshapeOp*>(&op) && (layer.type() == PRelu::type || layer.type() == Threshold::type);
}

bool changes_batch(const Operator& op) {
    return dynamic_cast<const ShapeToBatchOp*>(&op) || dynamic_cast<const BatchToShapeOp*>(&op);
}

std::set<std::string> port_names(const lamina::Graph& graph) {
    const Names outputs = graph.outputs();
    std::set<std::string> names(outputs.begin(), outputs.end());
    for (const lamina::Graph::Input& input : graph.inputs()) names.insert(input.name);
    return names;
}

class NetworkWriter {
public:
    /// `network` is the model's, on the host.
    NetworkWriter(const Model& model, const Network& network, const OnnxOptions& options)
        : model_(model),
          network_(network),
          options_(options),
          scaling_(model, options),
          graph_(port_names(network.graph())) {}

    std::vector<std::string> write(const Path& path) && {
        for (size_t input = 0; input < network_.graph().inputs().size(); ++input) add_input(input);
        for (size_t layer = 0; layer < network_.layers().size(); ++layer) add_layer(layer);
        if (!refusals_.empty()) fail("ONNX cannot express {}", fmt::join(refusals_, "; nor "));
        for (size_t output = 0; output < network_.output_count(); ++output) add_output(output);

        Graph graph = std::move(graph_).finish();
        graph.opset = written_opset;
        graph.inputs = inputs_;
        graph.outputs = outputs_;
        if (!model_.classes.empty()) graph.metadata["lamina.classes"] = print_JSON(model_.classes);
        if (model_.training) graph.metadata["lamina.training"] = print_JSON(model_.training->to_JSON());
        if (scaling_.rest)
            graph.metadata["lamina.preprocessing"] = print_JSON(scaling_.rest->to_JSON(network_.graph()));
        write_graph(path, graph);
        return std::move(lines_);
    }

private:
    [[nodiscard]] AxisOrder port_order(const Shape& sample) const {
        return (options_.channels_first && sample.rank() >= 3 ? channels_first : channels_last)(sample.rank());
    }

    Port port(const Exported& value, DataType type, const std::string& batch, std::string_view role,
              const std::string& meaning) {
        std::vector<Dimension> shape{{.name = batch}};
        std::string extents = batch;
        for (const size_t axis : value.order) {
            shape.push_back({value.shape[axis]});
            extents += fmt::format(", {}", value.shape[axis]);
        }
        lines_.push_back(fmt::format("{} '{}': {} [{}]{}{}", role, value.name, to_string(type), extents,
                                     meaning.empty() ? "" : ", ", meaning));
        return {value.name, type, shape};
    }

    void add_input(size_t input) {
        const auto& [name, shape] = network_.graph().inputs()[input];
        const PortScaling& scaling = scaling_.inputs[input];
        const bool holds_integers = network_.integers(input).has_value();
        const DataType real_type = options_.takes_bytes ? DataType::U8 : DataType::F32;
        Exported x{name, shape, holds_integers ? channels_last(shape.rank()) : port_order(shape)};
        inputs_.push_back(port(x, holds_integers ? DataType::I64 : real_type, "batch", "Input", scaling.meaning));

        graph_.enter(name);
        if (inputs_.back().type == DataType::U8) x.name = graph_.add("Cast", {name}, {{"to", code_of(DataType::F32)}});
        slots_.push_back({scaling.applied_to(graph_, x)});
    }

    [[nodiscard]] const Exported& value_named(const std::string& name) const {
        const auto [value, output] = network_.graph().source(name);
        const size_t inputs = network_.graph().inputs().size();
        return slots_[value][value < inputs ? 0 : network_.layers()[value - inputs].output(output).slot];
    }

    void add_layer(size_t index) {
        const Layer& layer = network_.layers()[index];
        std::vector<Exported> slots;
        for (const std::string& source : network_.graph().layers()[index].from) {
            slots.push_back(value_named(source));
            if (slots.back().name.empty())
                refusals_.push_back(fmt::format("layer '{}' ({}): it reads '{}'", layer.name(), layer.type(), source));
        }
        slots.resize(layer.slot_count());

        graph_.enter(layer.name());
        const size_t first = layer.type() == LogSoftmax::type ? add_log_softmax(layer, slots) : 0;
        for (size_t position = first; position < layer.operators().size(); ++position) {
            const Operator& op = *layer.operators()[position];
            Site site{graph_, {}, bias_after(layer, position)};
            for (const size_t slot : op.input_slots) site.inputs.push_back(slots[slot]);
            const Results results = results_of(layer, op, site);
            for (size_t i = 0; i < results.size(); ++i) {
                Exported& slot = slots[(site.bias ? *site.bias : op).output_slots[i]] = results[i];
                slot.producer = &op;
            }
            if (site.bias) ++position;
            keeps_batch_ = keeps_batch_ && !changes_batch(op);
        }
        slots_.push_back(std::move(slots));
    }

    /// One node stands for all of its operators up to its activation. Returns how many those are.
    size_t add_log_softmax(const Layer& layer, std::vector<Exported>& slots) {
        const size_t count = Layer(LogSoftmax{}, layer.input_shapes()).operators().size();
        const Exported& x = slots.front();
        slots[layer.operators()[count - 1]->output_slots.front()] =
            x.as(graph_.add("LogSoftmax", {x.name}, {{"axis", x.channel_place()}}));
        return count;
    }

    /// After a refusal it goes on with stand-ins, to find the others.
    Results results_of(const Layer& layer, const Operator& op, const Site& site) {
        if (only_regroups(layer, op)) return site.inputs;
        try {
            if (std::ranges::none_of(site.inputs, [](const Exported& input) { return input.name.empty(); }))
                return Exporters::builtin().write(op, site);
        } catch (const Error& error) {
            refusals_.push_back(fmt::format("layer '{}' ({}): {}", layer.name(), layer.type(), error.what()));
        }
        Results stand_ins;
        for (const TensorSpec& spec : op.output_specs()) stand_ins.push_back({"refused", spec.shape});
        stand_ins.resize(site.bias ? 1 : stand_ins.size());
        return stand_ins;
    }

    void add_output(size_t output) {
        const std::string name = network_.graph().outputs()[output];
        if (std::ranges::count(outputs_, name, &Port::name) > 0) return;
        const PortScaling& scaling = scaling_.outputs[output];
        graph_.enter(name);
        const Exported y = scaling.applied_to(graph_, value_named(name));
        const AxisOrder order = port_order(y.shape);
        graph_.name_output(graph_.in_order(y, order), name);
        outputs_.push_back(port({name, y.shape, order}, DataType::F32, keeps_batch_ ? "batch" : name + "_batch",
                                "Output", scaling.meaning));
    }

    const Model& model_;
    const Network& network_;
    OnnxOptions options_;
    PartedPreprocessing scaling_;
    GraphBuilder graph_;
    std::vector<std::vector<Exported>> slots_;  ///< Of each input and layer. Those that ONNX lacks have no name.
    std::vector<Port> inputs_;
    std::vector<Port> outputs_;
    std::vector<std::string> lines_;
    std::vector<std::string> refusals_;
    bool keeps_batch_ = true;
};

}  // namespace
}  // namespace lamina::onnx::exporting

namespace lamina {

std::vector<std::string> export_onnx(const Path& path, const Model& model, const OnnxOptions& options) {
    if (model.network.execution().device == Device::Cpu)
        return onnx::exporting::NetworkWriter(model, model.network, options).write(path);
    return onnx::exporting::NetworkWriter(model, model.network.to({.device = Device::Cpu}), options).write(path);
}

std::vector<std::string> export_onnx(const Path& path, const Network& network, const OnnxOptions& options) {
    return export_onnx(path, Model{network.to({.device = Device::Cpu})}, options);
}

}  // namespace lamina
