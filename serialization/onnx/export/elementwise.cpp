// Those with a node of their own, which runtimes fuse. Any other pointwise operator is exported as its formula.

#include <lamina/operators/activation/activation_op.h>
#include <lamina/operators/activation/sloped_ops.h>
#include <lamina/operators/activation/softmax_op.h>
#include <lamina/operators/elementwise/broadcast_op.h>
#include <lamina/operators/elementwise/zeros_op.h>
#include <lamina/serialization/onnx/export/exporters.h>

namespace lamina::onnx::exporting {
namespace {

Exported export_activation(const ActivationOp& op, const Site& site) {
    static const std::map<std::string_view, const char*> nodes{{"relu", "Relu"},
                                                               {"hard_swish", "HardSwish"},
                                                               {"reciprocal", "Reciprocal"},
                                                               {"elu", "Elu"},
                                                               {"selu", "Selu"},
                                                               {"gelu", "Gelu"},
                                                               {"tanh", "Tanh"},
                                                               {"sigmoid", "Sigmoid"},
                                                               {"softplus", "Softplus"}};
    GraphBuilder& graph = site.graph;
    const Exported& x = site.input();
    if (nodes.contains(op.type())) return x.as(graph.add(nodes.at(op.type()), {x.name}));
    if (op.type() == "gelu_tanh") return x.as(graph.add("Gelu", {x.name}, {{"approximate", "tanh"}}));
    if (op.type() == "hard_sigmoid") return x.as(graph.add("HardSigmoid", {x.name}, {{"alpha", 1.0F / 6}}));
    if (op.type() == "relu6") return x.as(graph.add("Clip", {x.name, graph.number(0), graph.number(6)}));
    if (op.type() == "silu") return x.as(graph.add("Mul", {x.name, graph.add("Sigmoid", {x.name})}));
    return export_formula(op, site);
}

Exported export_leaky(const LeakyOp& op, const Site& site) {
    const Exported& x = site.input();
    return x.as(site.graph.add("LeakyRelu", {x.name}, {{"alpha", static_cast<float>(op.slope())}}));
}

Exported export_prelu(const PReluOp& op, const Site& site) {
    const Exported& x = site.input();
    return x.as(site.graph.add("PRelu", {x.name, site.graph.weight(x.arranged(parameter_of(op, 0)), "weight")}));
}

Exported export_softmax(const SoftmaxOp& /*op*/, const Site& site) {
    const Exported& x = site.input();
    return x.as(site.graph.add("Softmax", {x.name}, {{"axis", x.channel_place()}}));
}

Exported export_broadcast(const BroadcastOp& op, const Site& site) {
    static const std::map<std::string_view, const char*> nodes{
        {"add", "Add"}, {"multiply", "Mul"}, {"minimum", "Min"}, {"maximum", "Max"}};
    const auto [inputs, order] = site.in_one_order(op.output_shape().rank());
    return {site.graph.add(nodes.at(op.type()), inputs), op.output_shape(), order};
}

Exported export_zeros(const ZerosOp& op, const Site& site) {
    GraphBuilder& graph = site.graph;
    const std::string shape = graph.batched_like(site.input().name, op.output_shape());
    return {graph.add("Expand", {graph.number(0), shape}), op.output_shape()};
}

}  // namespace

void add_elementwise_exporters(Exporters& exporters) {
    exporters.add<ActivationOp>(export_activation);
    exporters.add<LeakyOp>(export_leaky);
    exporters.add<PReluOp>(export_prelu);
    exporters.add<SoftmaxOp>(export_softmax);
    exporters.add<BroadcastOp>(export_broadcast);
    exporters.add<ZerosOp>(export_zeros);
}

}  // namespace lamina::onnx::exporting
