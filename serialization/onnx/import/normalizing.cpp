// Reductions, softmax and the norms.

#include <lamina/operators/layers/basic.h>
#include <lamina/operators/layers/normalizing.h>
#include <lamina/operators/layers/transformer.h>
#include <lamina/serialization/onnx/import/call.h>

#include <algorithm>

namespace lamina::onnx::importing {
namespace {

/// With that axis and all after it as one.
Value rows_from(Builder& builder, const Value& x, size_t axis) {
    Integers extents = x.extents();
    extents[axis] = product(std::span(extents).subspan(axis));
    extents.resize(axis + 1);
    return builder.reshape(x, extents);
}

Value translate_reduction(Call& call) {
    Builder& builder = call.builder;
    const Value& x = call.real();
    Order axes = axes_among(call.list("axes", 1), x.rank());
    if (axes.empty() && !call.flag("noop_with_empty_axes")) axes = identity_order(x.rank());
    std::ignore = layer_of(x);

    const std::string& type = call.node.type;
    const double sign = type == "ReduceMin" ? -1 : 1;
    const bool averages = type == "ReduceMean" || type == "ReduceSum";
    Value result = reduce(builder, times(builder, x, sign), axes, averages ? PoolMethod::Average : PoolMethod::Max);
    const Index terms = x.size() / result.size();
    result = times(builder, result, type == "ReduceSum" ? static_cast<double>(terms) : sign);

    if (call.flag("keepdims", true)) return result;
    std::ranges::sort(axes, std::greater());
    for (const size_t axis : axes) result.view.axes.erase(result.view.axes.begin() + static_cast<Index>(axis));
    return result;
}

Translator softmax(const LayerDefinition& layer) {
    return single("axis", [=](Call& call) {
        const Value& x = call.real();
        const bool takes_later_axes = call.scope.opset < 13;
        const size_t axis = axis_among(call.get<Index>("axis", takes_later_axes ? 1 : -1), x.rank());
        const Value rows = takes_later_axes ? rows_from(call.builder, x, axis) : x;
        return call.builder.reshape(call.builder.apply_along(rows, axis, layer), x.extents());
    });
}

Value translate_batch_norm(Call& call) {
    const Value& x = call.real();
    require_rank(x, 2);
    if (call.scope.opset < 14 && call.node.outputs.size() > 1) fail("training mode is not supported");
    Weights weights;
    for (size_t input = 1; const char* name : {"weight", "bias", "running_mean", "running_var"})
        weights[name] = call.builder.reshape(call.constant(input++), {x.extent(1)});
    const BatchNorm norm{call.get<float>("epsilon", 1e-5F), 1 - call.get<float>("momentum", 0.9F)};
    return call.builder.apply_along(x, 1, norm, weights);
}

/// Multiplies by input 1 and adds input 2, each first brought to the shape that `fit` gives it.
Value with_affine(Call& call, Value x, const std::function<Value(const Value&)>& fit) {
    x = times(call.builder, x, fit(call.real(1)));
    return call.has(2) ? plus(call.builder, x, fit(call.real(2))) : x;
}

Values translate_layer_norm(Call& call) {
    Builder& builder = call.builder;
    const Value& x = call.real();
    const size_t axis = axis_among(call.get<Index>("axis", -1), x.rank());
    const double epsilon = call.get<float>("epsilon", 1e-5F);
    const Integers extents = x.extents();
    const Integers row(extents.begin() + static_cast<Index>(axis), extents.end());
    const Value rows = rows_from(builder, x, axis);
    const LayerDefinition norm = call.node.type == "RMSNormalization"
                                     ? LayerDefinition(RmsNorm{.epsilon = epsilon})
                                     : LayerDefinition(LayerNorm{.epsilon = epsilon, .bias = false});
    const Value result = with_affine(call, builder.apply_along(rows, axis, norm), [&](const Value& parameter) {
        if (broadcast(parameter.extents(), row) != row) fail("its scale or bias is not shaped like {}", printed(row));
        return builder.reshape(expand(builder, parameter, row), {product(row)});
    });
    if (call.node.outputs.size() == 1) return {builder.reshape(result, extents)};

    const Order all = identity_order(x.rank());
    const Order axes(all.begin() + static_cast<Index>(axis), all.end());
    const Value mean = reduce(builder, x, axes, PoolMethod::Average);
    const Value centred = minus(builder, x, mean);
    const Value variance = reduce(builder, times(builder, centred, centred), axes, PoolMethod::Average);
    const Value deviation = activate(builder, plus(builder, variance, call.constants.scalar(epsilon)), "sqrt");
    return {builder.reshape(result, extents), mean, activate(builder, deviation, "reciprocal")};
}

// PyTorch writes group norm as this, with the groups for channels. Either way, what lies within one entry of axis 1 in
// memory is a group's channels, and what lies outside it the positions.
Value translate_instance_norm(Call& call) {
    Builder& builder = call.builder;
    const Value& x = call.real();
    require_rank(x, 3);
    if (x.extent(0) != builder.batch() || (builder.batch() > 1 && !x.view.has_batch(0))) throw MixesSamples();
    const Index groups = x.extent(1);
    auto [frame, input, axis] = builder.along(x, 1, Frame::Place::AsItLies);
    const Shape own = builder.draft.layers[input.layer].shape;
    const Index channels = groups == 1 ? own.back() : groups * frame.inner();
    input.shape = own.back() == channels ? own : Shape{frame.outer(), channels};
    const GroupNorm norm{.groups = groups, .epsilon = call.get<float>("epsilon", 1e-5F), .affine = false};
    const Value result = builder.value_of(builder.add(norm, {input}), frame).typed_like(x);
    return with_affine(call, result, [&](Value parameter) {
        const std::vector<double> numbers = call.constants.numbers(call.constant(1));
        if (std::ranges::count(numbers, 1) == groups) parameter.origin.clear();  // Exporters make up these ones.
        Integers extents(x.rank() - 1, 1);
        extents.front() = groups;
        return builder.reshape(parameter, extents);
    });
}

}  // namespace

void add_normalizing_translators(Translators& translators) {
    for (const char* type : {"ReduceMean", "ReduceSum", "ReduceMax", "ReduceMin"})
        translators[type] = single("axes keepdims noop_with_empty_axes", translate_reduction);
    translators["Softmax"] = softmax(Activation{"softmax"});
    translators["LogSoftmax"] = softmax(LogSoftmax{});
    translators["BatchNormalization"] =
        single("epsilon momentum training_mode=0 is_test=1 spatial=1", translate_batch_norm);
    translators["LayerNormalization"] =
        translators["RMSNormalization"] = {"axis epsilon stash_type", translate_layer_norm};
    translators["InstanceNormalization"] = single("epsilon", translate_instance_norm);
}

}  // namespace lamina::onnx::importing
