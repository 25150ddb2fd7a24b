#include <lamina/operators/normalization/batch_norm_op.h>
#include <lamina/operators/normalization/group_norm_op.h>
#include <lamina/operators/normalization/layer_norm_op.h>
#include <lamina/operators/normalization/scaling_ops.h>
#include <lamina/serialization/onnx/export/exporters.h>

#include <algorithm>

namespace lamina::onnx::exporting {
namespace {

GraphBuilder::Attributes epsilon_of(const auto& op) { return {{"epsilon", static_cast<float>(op.epsilon())}}; }

Exported export_batch_norm(const BatchNormOp& op, const Site& site) {
    GraphBuilder& graph = site.graph;
    const Exported x = graph.with_channels_first(site.input());
    GraphBuilder::Attributes attributes = epsilon_of(op);
    attributes["momentum"] = static_cast<float>(1 - op.momentum());  // ONNX's is the share that is kept.
    return x.as(graph.add("BatchNormalization",
                          {x.name, graph.parameter(op, BatchNormOp::weight), graph.parameter(op, BatchNormOp::bias),
                           graph.weight(borrowed(op.state(BatchNormOp::running_mean)), "running_mean"),
                           graph.weight(borrowed(op.state(BatchNormOp::running_variance)), "running_var")},
                          attributes));
}

// GroupNormalization changed its meaning between opsets. Runtimes recognise this form of it.
Exported export_group_norm(const GroupNormOp& op, const Site& site) {
    GraphBuilder& graph = site.graph;
    const Exported x = graph.with_channels_first(site.input());
    const auto for_each_group = [&](float value) {
        return graph.constant(Tensor::from({op.groups()}, std::vector(static_cast<size_t>(op.groups()), value)));
    };
    const std::string groups = graph.reshape(x.name, {op.groups(), x.shape.size() / op.groups()});
    std::string y = graph.add("InstanceNormalization", {groups, for_each_group(1), for_each_group(0)}, epsilon_of(op));
    y = graph.reshape(y, x.shape.without_last().batched(op.channels()));
    if (!op.is_affine()) return x.as(y);
    y = graph.add("Mul", {y, graph.weight(x.arranged(parameter_of(op, GroupNormOp::weight)), "weight")});
    return x.as(graph.add("Add", {y, graph.weight(x.arranged(parameter_of(op, GroupNormOp::bias)), "bias")}));
}

Exported export_layer_norm(const LayerNormOp& op, const Site& site) {
    GraphBuilder& graph = site.graph;
    const Exported x = graph.with_channels_last(site.input());
    if (op.is_centred()) {
        GraphBuilder::Inputs inputs{x.name, graph.parameter(op, 0)};
        if (op.has_bias()) inputs.push_back(graph.parameter(op, 1));
        return x.as(graph.add("LayerNormalization", inputs, epsilon_of(op)));
    }
    const std::string mean_square =
        graph.add("ReduceMean", {graph.add("Pow", {x.name, graph.number(2)}), graph.integers({-1})});
    const std::string root = graph.add("Sqrt", {graph.add("Add", {mean_square, graph.number(op.epsilon())})});
    const std::string y = graph.add("Mul", {graph.add("Div", {x.name, root}), graph.parameter(op, 0)});
    return x.as(op.has_bias() ? graph.add("Add", {y, graph.parameter(op, 1)}) : y);
}

Exported export_scaling(const ScalingOp& op, const Site& site) {
    GraphBuilder& graph = site.graph;
    const Exported& x = site.input();
    const std::string offset = graph.constant(x.arranged(op.state(0)));
    const std::string scale = graph.constant(x.arranged(op.state(1)));
    return x.as(op.type() == "scaling" ? graph.add("Div", {graph.add("Sub", {x.name, offset}), scale})
                                       : graph.add("Add", {graph.add("Mul", {x.name, scale}), offset}));
}

Exported export_bounding(const BoundingOp& op, const Site& site) {
    GraphBuilder& graph = site.graph;
    const Exported& x = site.input();
    const std::vector<double> lower = op.state(0).to_vector<double>();
    const std::vector<double> upper = op.state(1).to_vector<double>();
    const auto is_uniform = [](const auto& bounds) { return std::ranges::min(bounds) == std::ranges::max(bounds); };
    if (is_uniform(lower) && is_uniform(upper))
        return x.as(graph.add("Clip", {x.name, graph.number(lower.front()), graph.number(upper.front())}));
    const std::string raised = graph.add("Max", {x.name, graph.constant(x.arranged(op.state(0)))});
    return x.as(graph.add("Min", {raised, graph.constant(x.arranged(op.state(1)))}));
}

}  // namespace

void add_normalizing_exporters(Exporters& exporters) {
    exporters.add<BatchNormOp>(export_batch_norm);
    exporters.add<GroupNormOp>(export_group_norm);
    exporters.add<LayerNormOp>(export_layer_norm);
    exporters.add<ScalingOp>(export_scaling);
    exporters.add<BoundingOp>(export_bounding);
}

}  // namespace lamina::onnx::exporting
