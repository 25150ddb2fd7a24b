#include <lamina/operators/layers/windows.h>
#include <lamina/serialization/onnx/import/lengths.h>
#include <lamina/serialization/onnx/import/patterns.h>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <limits>

namespace lamina::onnx::importing {
namespace {

/// Whether it is a constant of those extents that counts up from `first`.
bool counts(Call& call, const Value& x, const Integers& extents, Index first) {
    if (!x.is_constant() || is_floating(x.type) || x.extents() != extents) return false;
    return std::ranges::all_of(call.constants.integers(x), [&](Index number) { return number == first++; });
}

/// ReduceMax(Where(ids >= 0, [1, 2, ...], 0)) over the positions.
std::optional<Value> embedding_lengths(Call& call) {
    const Expression places(call, call.node.inputs.front());
    if (!places.is("Where") || !places[0].is("GreaterOrEqual") || places[0][1].number() != 0 || places[2].number() != 0)
        return std::nullopt;
    const Value& ids = places[0][0].value();
    if (ids.is_constant() || ids.rank() != 2 || !counts(call, places[1].value(), {ids.extent(1)}, 1) ||
        call.list("axes", 1) != Integers{1} || !call.flag("keepdims", true))
        return std::nullopt;

    const size_t input = call.builder.read(ids).layer;
    std::vector<DraftLayer>& layers = call.builder.draft.layers;
    const auto embedding = std::ranges::find_if(layers, [&](const DraftLayer& layer) {
        return layer.type == "embedding" && layer.inputs.front().layer == input;
    });
    if (embedding == layers.end()) return std::nullopt;
    const Reading rows{static_cast<size_t>(embedding - layers.begin()), embedding->shape};
    layers.push_back({"lengths", std::make_shared<Json>(Json::object()), {rows}, {1}});
    return call.builder.value_of(layers.size() - 1).typed(DataType::I64);
}

/// Where(lengths > 0, y, 0), for y the maximum or the mean of Where(positions < lengths, x, filling).
std::optional<Value> pooling_within_lengths(Call& call) {
    const auto operand = [&](size_t input) { return Expression(call, call.node.inputs.at(input)); };
    const Expression has_steps = operand(0);
    if (!has_steps.is("Greater") || has_steps[1].number() != 0 || operand(2).number() != 0) return std::nullopt;
    const Value& lengths = has_steps[0].value();
    if (lengths.is_constant() || call.builder.source_of(lengths).type != "lengths") return std::nullopt;
    const auto are_lengths = [&](const Expression& x, size_t rank) {
        const Value& value = x.value();
        return value.layer == lengths.layer && value.rank() == rank && value.extent(0) == call.builder.batch();
    };

    const bool is_mean = operand(1).is("Div") && are_lengths(operand(1)[1], 2);
    const Expression reduced = is_mean ? operand(1)[0] : operand(1);
    if (!are_lengths(has_steps[0], 2) || !reduced.is(is_mean ? "ReduceSum" : "ReduceMax") ||
        reduced.call().list("axes", 1) != Integers{1} || reduced.call().flag("keepdims", true))
        return std::nullopt;
    const Expression masked = reduced[0];
    const double filling = is_mean ? 0 : -std::numeric_limits<double>::infinity();
    if (!masked.is("Where") || masked[2].number() != filling || !masked[0].is("Less") || !are_lengths(masked[0][1], 3))
        return std::nullopt;
    const Value& x = masked[1].value();
    if (x.is_constant() || x.rank() != 3 || !counts(call, masked[0][0].value(), {x.extent(1), 1}, 0))
        return std::nullopt;

    Builder& builder = call.builder;
    const GlobalPool pool{.method = is_mean ? PoolMethod::Average : PoolMethod::Max};
    return builder.value_of(builder.add(pool, {builder.read(x), builder.read(lengths)})).typed_like(x);
}

}  // namespace

std::optional<Value> recognise_lengths(Call& call) {
    if (call.node.type == "ReduceMax" && call.has(0)) return embedding_lengths(call);
    if (call.node.type == "Where" && call.has(0) && call.has(1) && call.has(2)) return pooling_within_lengths(call);
    return std::nullopt;
}

}  // namespace lamina::onnx::importing
