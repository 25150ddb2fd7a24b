// Token ids and lengths are int64 in the graph.

#include <lamina/operators/recurrent/recurrent_op.h>
#include <lamina/operators/recurrent/sequence_pool_op.h>
#include <lamina/operators/transformer/attention_op.h>
#include <lamina/operators/transformer/embedding_op.h>
#include <lamina/operators/transformer/position_ops.h>
#include <lamina/serialization/onnx/export/exporters.h>

#include <array>
#include <cmath>
#include <limits>

namespace lamina::onnx::exporting {
namespace {

constexpr double minus_infinity = -std::numeric_limits<double>::infinity();

std::string swap_axes(GraphBuilder& graph, const std::string& x, const Integers& axes) {
    return graph.add("Transpose", {x}, {{"perm", axes}});
}

GraphBuilder::Inputs split(GraphBuilder& graph, const std::string& x, Index axis, const Integers& widths) {
    return graph.add_with_outputs(widths.size(), "Split", {x, graph.integers(widths)}, {{"axis", axis}});
}

std::string zeros_where_empty(GraphBuilder& graph, const std::string& x, const std::string& lengths) {
    return graph.add("Where", {graph.add("Greater", {lengths, graph.integer(0)}), x, graph.number(0)});
}

Results export_embedding(const EmbeddingOp& op, const Site& site) {
    GraphBuilder& graph = site.graph;
    const Exported ids = graph.with_channels_last(site.input());

    // The padding id, -1, gathers the last row.
    const std::string zeros = graph.constant(Tensor::zeros({1, op.output_shape().back()}));
    const std::string table = graph.add("Concat", {graph.parameter(op, 0), zeros}, {{"axis", 0}});
    const std::string rows = graph.add("Gather", {table, ids.name});

    const Shape flat{ids.shape.size()};
    const std::string is_token = graph.add("GreaterOrEqual", {graph.reshape(ids.name, flat), graph.integer(0)});
    const std::string places = graph.add("Where", {is_token, graph.counting(flat, 1), graph.integer(0)});
    return {{rows, op.output_shape()}, {graph.add("ReduceMax", {places, graph.integers({1})}), {1}}};
}

Exported export_positions(const AddPositionsOp& op, const Site& site) {
    const Exported& x = site.input();
    const std::string table = op.is_learned() ? site.graph.weight(x.arranged(parameter_of(op, 0)), "weight")
                                              : site.graph.constant(x.arranged(op.fixed_table()));
    return x.as(site.graph.add("Add", {x.name, table}));
}

Exported export_rotary(const RotaryOp& op, const Site& site) {
    GraphBuilder& graph = site.graph;
    const Exported x = graph.with_channels_last(site.input());
    const Index positions = x.shape[0];
    const Index half = op.head_size() / 2;
    const Index turned = op.heads() * op.head_size();
    const Tensor table = permuted(op.fixed_table().reshaped({positions, 2, 1, half}), AxisOrder{1, 0, 2, 3});
    const auto part_of_table = [&](Index part) {
        return graph.constant(Tensor::copy_of(table.slice(part, 1), DataType::F32));
    };
    const std::string sines = part_of_table(0);
    const std::string cosines = part_of_table(1);

    GraphBuilder::Inputs parts{x.name};
    if (turned < x.shape.back()) parts = split(graph, x.name, 2, {turned, x.shape.back() - turned});
    const GraphBuilder::Inputs halves =
        split(graph, graph.reshape(parts[0], {positions, op.heads(), op.head_size()}), 3, {half, half});
    const auto turn = [&](const char* sign, const std::string& own, const std::string& other) {
        return graph.add(sign, {graph.add("Mul", {own, cosines}), graph.add("Mul", {other, sines})});
    };
    const std::string heads =
        graph.add("Concat", {turn("Sub", halves[0], halves[1]), turn("Add", halves[1], halves[0])}, {{"axis", 3}});
    parts[0] = graph.reshape(heads, {positions, turned});
    return x.as(parts.size() == 1 ? parts[0] : graph.add("Concat", parts, {{"axis", 2}}));
}

/// The queries, the keys and the values, each shaped [batch, positions, heads, head size].
GraphBuilder::Inputs heads_of(const AttentionOp& op, const AttentionMap& map, const Site& site) {
    GraphBuilder& graph = site.graph;
    const Index key_width = Index{map.key_heads} * map.head_size;
    GraphBuilder::Inputs parts;
    for (const size_t input : op.operands()) parts.push_back(graph.with_channels_last(site.inputs[input]).name);
    if (op.operands()[1] == 0) parts = split(graph, parts[0], 2, {map.group_size() * key_width, key_width, key_width});

    Integers key_head_of;
    for (int head = 0; head < map.heads; ++head) key_head_of.push_back(head / map.group_size());
    parts[0] = graph.reshape(parts[0], {map.queries, map.heads, map.head_size});
    for (std::string& part : std::span(parts).last(2)) {
        part = graph.reshape(part, {map.keys, map.key_heads, map.head_size});
        if (map.group_size() > 1) part = graph.add("Gather", {part, graph.integers(key_head_of)}, {{"axis", 2}});
    }
    return parts;
}

Exported export_attention(const AttentionOp& op, const Site& site) {
    GraphBuilder& graph = site.graph;
    const AttentionMap map = op.map(op.input_shape()[0], false, false);
    const GraphBuilder::Inputs heads = heads_of(op, map, site);

    std::string scores =
        graph.add("MatMul", {swap_axes(graph, heads[0], {0, 2, 1, 3}), swap_axes(graph, heads[1], {0, 2, 3, 1})});
    scores = graph.add("Mul", {scores, graph.number(1 / std::sqrt(map.head_size))});
    const auto hide_keys = [&](const char* comparison, const std::string& limits) {
        const std::string is_hidden = graph.add(comparison, {graph.counting({map.keys}), limits});
        scores = graph.add("Where", {is_hidden, graph.number(minus_infinity), scores});
    };
    if (map.causal) hide_keys("Greater", graph.counting({map.queries, 1}));
    const std::string lengths = op.has_lengths() ? graph.reshape(site.inputs.back().name, {1, 1, 1}) : "";
    if (op.has_lengths()) hide_keys("GreaterOrEqual", lengths);

    const std::string weights = graph.add("Softmax", {scores}, {{"axis", -1}});
    std::string y = graph.add("MatMul", {weights, swap_axes(graph, heads[2], {0, 2, 1, 3})});
    if (op.has_lengths()) y = zeros_where_empty(graph, y, lengths);
    return {graph.reshape(swap_axes(graph, y, {0, 2, 1, 3}), op.output_shape()), op.output_shape()};
}

/// Those parameters of each direction, one after another, with the gates in ONNX's order.
Tensor stacked(const RecurrentOp& op, const std::vector<RecurrentOp::Parameter>& parameters) {
    using Cell = RecurrentOp::Cell;
    Integers gates{0};
    if (op.settings().cell == Cell::Lstm) gates = {0, 3, 1, 2};
    if (op.settings().cell == Cell::Gru) gates = {1, 0, 2};

    Shape shape = op.parameter_of(0, parameters.front())->shape;
    if (parameters.size() > 1) shape = {std::ssize(parameters) * shape.size()};
    Tensor all = Tensor::uninitialized(shape.batched(op.directions()));
    const TensorView flat = all.reshaped({all.size()});
    Index filled = 0;
    for (Index direction = 0; direction < op.directions(); ++direction)
        for (const RecurrentOp::Parameter parameter : parameters)
            for (const Index gate : gates) {
                const TensorView rows = op.parameter_of(direction, parameter)->slice(gate * op.units(), op.units());
                copy(rows, flat.slice(filled, rows.size()));
                filled += rows.size();
            }
    return all;
}

Exported export_recurrent(const RecurrentOp& op, const Site& site) {
    using enum RecurrentOp::Parameter;
    using Cell = RecurrentOp::Cell;
    GraphBuilder& graph = site.graph;
    const RecurrentOp::Settings& settings = op.settings();
    const Exported& x = site.input();

    GraphBuilder::Inputs inputs{swap_axes(graph, x.name, {x.place_of(0), 0, x.place_of(1)}),
                                graph.weight(stacked(op, {InputWeight}), "weight_ih"),
                                graph.weight(stacked(op, {StateWeight}), "weight_hh"),
                                settings.bias ? graph.weight(stacked(op, {InputBias, StateBias}), "bias") : ""};
    if (site.inputs.size() > 1)
        inputs.push_back(
            graph.add("Cast", {graph.reshape(site.inputs[1].name, Shape())}, {{"to", code_of(DataType::I32)}}));
    if (inputs.back().empty()) inputs.pop_back();

    GraphBuilder::Attributes attributes{{"hidden_size", op.units()}};
    if (settings.bidirectional) attributes["direction"] = "bidirectional";
    if (settings.cell == Cell::Gru) attributes["linear_before_reset"] = 1;
    if (settings.cell == Cell::Relu)
        attributes["activations"] = std::vector<std::string>(static_cast<size_t>(op.directions()), "Relu");
    const char* const type = std::array{"RNN", "RNN", "LSTM", "GRU"}.at(static_cast<size_t>(settings.cell));
    const GraphBuilder::Inputs states = graph.add_with_outputs(2, type, inputs, attributes);

    const std::string y =
        settings.return_sequences ? swap_axes(graph, states[0], {2, 0, 1, 3}) : swap_axes(graph, states[1], {1, 0, 2});
    return {graph.reshape(y, op.output_shape()), op.output_shape()};
}

Exported export_sequence_pool(const SequencePoolOp& op, const Site& site) {
    GraphBuilder& graph = site.graph;
    const Exported x = graph.with_channels_last(site.input());
    const std::string& lengths = site.inputs[1].name;
    const std::string is_real = graph.add("Less", {graph.counting({x.shape[0], 1}), graph.reshape(lengths, {1, 1})});
    const std::string masked = graph.add("Where", {is_real, x.name, graph.number(op.is_max() ? minus_infinity : 0)});
    std::string y =
        graph.add(op.is_max() ? "ReduceMax" : "ReduceSum", {masked, graph.integers({1})}, {{"keepdims", 0}});
    if (!op.is_max()) y = graph.add("Div", {y, graph.add("Cast", {lengths}, {{"to", code_of(DataType::F32)}})});
    return {zeros_where_empty(graph, y, lengths), op.output_shape()};
}

}  // namespace

void add_sequence_exporters(Exporters& exporters) {
    exporters.add<EmbeddingOp>(export_embedding);
    exporters.add<AddPositionsOp>(export_positions);
    exporters.add<RotaryOp>(export_rotary);
    exporters.add<AttentionOp>(export_attention);
    exporters.add<RecurrentOp>(export_recurrent);
    exporters.add<SequencePoolOp>(export_sequence_pool);
}

}  // namespace lamina::onnx::exporting
