#include <lamina/framework/core/fail.h>
#include <lamina/operators/layers/layers.h>
#include <lamina/serialization/onnx/import/algebra.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace lamina::onnx::importing {
namespace {

/// The operand whose order in memory the others take: the largest, and rather not an input, which is channels-first.
const Value& leader_of(const Builder& builder, const Values& operands) {
    return *std::ranges::max_element(operands, {}, [&](const Value& x) {
        return x.is_constant() ? 0 : 2 * x.size() - (builder.source_of(x).type == "input" ? 1 : 0);
    });
}

/// The leader's view, with the axes that only others have on its outside.
View common_view(const Value& leader, const Values& operands) {
    Integers extents;
    for (const Value& x : operands) extents = broadcast(extents, x.extents());
    View view = leader.view;
    view.axes.insert(view.axes.begin(), extents.size() - view.rank(), Digits());
    Index stride = leader.size();
    for (size_t axis = extents.size(); axis-- > 0;)
        if (view.extent(axis) != extents[axis]) view.axes[axis] = {{extents[axis], ++stride}};
    return view;
}

Integers significant_extents(const Shape& shape) {
    return {std::ranges::find_if(shape, [](Index extent) { return extent != 1; }), shape.end()};
}

/// The one axis of x along which the constant varies, if layers with a value for each channel can work along that.
std::optional<size_t> channel_axis(const Builder& builder, const Value& x, const Value& constant) {
    const Integers extents = with_rank(constant.extents(), x.rank());
    const auto axis = static_cast<size_t>(std::ranges::max_element(extents) - extents.begin());
    if (constant.size() == 1 || extents[axis] != constant.size() || x.view.has_batch(axis)) return std::nullopt;
    const bool is_innermost = merged(x.view.axes[axis]) == Digits{{constant.size(), 1}};
    const bool is_of_images = axis == 1 && x.rank() >= 4 && builder.source_of(x).shape.rank() + 1 == x.rank();
    return is_innermost || is_of_images ? std::optional(axis) : std::nullopt;
}

/// By a layer that fuses with its neighbours, if there is one for the case.
std::optional<Value> fused_with_constant(Builder& builder, const Value& x, const Value& constant, bool adds) {
    constexpr Index most_listed = 4096;
    const auto fixed = [&](const Numbers& numbers) {
        return adds ? Unscaling{.offset = numbers} : Unscaling{.scale = numbers};
    };
    const std::vector<double> numbers = builder.constants.numbers(constant);
    if (!std::ranges::all_of(numbers, [](double number) { return std::isfinite(static_cast<float>(number)); }))
        return std::nullopt;
    const Shape stored = builder.source_of(x).shape;
    const bool is_lone_bias = adds && !constant.origin.empty() && constant.rank() == 1 && numbers.size() == 1 &&
                              x.extent(x.rank() - 1) == 1 && builder.source_of(x).type == Dense::type;
    const bool is_learned = is_lone_bias || builder.is_learned(constant);
    if (!is_learned && Constants::is_uniform(constant))
        return numbers.front() == (adds ? 0 : 1) ? x : builder.apply(x, fixed(numbers.front()));

    if (const auto axis = is_lone_bias ? x.rank() - 1 : channel_axis(builder, x, constant)) {
        const Value weight = builder.reshape(constant, {constant.size()});
        if (is_learned && adds) return builder.apply_along(x, *axis, Bias{}, {{"bias", weight}});
        if (is_learned) return builder.apply_along(x, *axis, Scale{}, {{"weight", weight}});
        if (constant.size() <= most_listed) return builder.apply_along(x, *axis, fixed(numbers));
    }
    if (!is_learned || !adds) return std::nullopt;
    const Frame frame(x.view);
    const Value table = builder.one_sample(builder.in_frame(constant, frame));
    if (table.size() != stored.size()) return std::nullopt;
    const Index features = table.extent(table.rank() - 1);
    const Integers shape{table.size() / features, features};
    const size_t layer =
        builder.add(PositionEmbedding{}, {{layer_of(x), Shape(shape)}}, {{"weight", builder.reshape(table, shape)}});
    return builder.value_of(layer, frame).typed_like(x);
}

Value sum_or_product(Builder& builder, const Value& a, const Value& b, bool adds) {
    if (a.is_constant() && b.is_constant())
        return builder.constants.computed({a, b}, a.type, [&](auto x) { return adds ? x[0] + x[1] : x[0] * x[1]; });
    if (a.is_constant()) return sum_or_product(builder, b, a, adds);

    const Integers extents = broadcast(a.extents(), b.extents());
    if (b.is_constant() && product(extents) == a.size())
        if (const auto result = fused_with_constant(builder, builder.reshape(a, extents), b, adds)) return *result;
    return combine(builder, adds ? LayerDefinition(Add{}) : LayerDefinition(Multiply{}), {a, b});
}

}  // namespace

Value slice(Builder& builder, const Value& x, size_t axis, Index start, Index count, Index step) {
    if (count <= 1) step = 1;
    if (count == x.extent(axis) && step == 1) return x;
    if (x.is_constant()) return builder.constants.picked(x, axis, count, [&](Index i) { return start + i * step; });
    if (count == 0) {
        Integers extents = x.extents();
        extents[axis] = 0;
        return builder.constants.of(extents, {}, x.type);
    }
    builder.constants.charge(x.extent(axis), 64);  // For the layer's tables.
    if (step < 0) {
        Integers indices(static_cast<size_t>(count));
        for (Index i = 0; i < count; ++i) indices[i] = start + i * step;
        return pick(builder, x, axis, indices);
    }

    const auto [frame, input, place] = builder.along(x, axis, Frame::Place::AsItLies);
    const size_t layer = place == 0 && count == 1
                             ? builder.add(Slice{.index = start}, {input})
                             : builder.add(Narrow{static_cast<Index>(place), start, count, step}, {input});
    const Index inner = frame.inner();
    if (step == 1) builder.draft.layers[layer].cut = {x.extent(axis) * inner, start * inner, count * inner};
    return builder.value_of(layer, frame).typed_like(x);
}

Value pick(Builder& builder, const Value& x, size_t axis, const Integers& indices) {
    if (x.is_constant())
        return builder.constants.picked(x, axis, std::ssize(indices), [&](Index i) { return indices[i]; });
    constexpr size_t most_runs = 64;
    Values runs;
    for (size_t first = 0, end = 0; first < indices.size(); first = end) {
        const Index step = first + 1 < indices.size() ? std::max<Index>(indices[first + 1] - indices[first], 1) : 1;
        for (end = first + 1; end < indices.size() && indices[end] == indices[end - 1] + step;) ++end;
        if (runs.size() == most_runs)
            fail("takes entries in over {} runs of even steps, which is not supported", most_runs);
        runs.push_back(slice(builder, x, axis, indices[first], static_cast<Index>(end - first), step));
    }
    return runs.empty() ? slice(builder, x, axis, 0, 0) : concat(builder, runs, axis);
}

Value concat(Builder& builder, Values parts, size_t axis) {
    for (const Value& part : parts) {
        Integers extents = part.extents();
        if (part.rank() == parts.front().rank()) extents[axis] = parts.front().extent(axis);
        if (extents != parts.front().extents())
            fail("cannot join tensors shaped {} and {} along axis {}", printed(parts.front().extents()),
                 printed(part.extents()), axis);
    }
    if (std::ranges::all_of(parts, &Value::is_constant)) return builder.constants.joined(parts, axis);
    std::erase_if(parts, [](const Value& part) { return part.size() == 0; });
    if (parts.size() == 1) return parts.front();

    const Value& leader = leader_of(builder, parts);
    const auto [frame, first, place] = builder.along(leader, axis, Frame::Place::AsItLies);
    const Shape rows(std::span(first.shape.begin(), place + 1));
    std::vector<Reading> inputs;
    for (const Value& part : parts) {
        const Value ordered = builder.in_frame(part, frame);
        const Shape shape = rows.with_last(part.extent(axis) * frame.inner());
        const Shape whole = shape.batched(ordered.extent(0));
        const Value samples = part.is_constant() ? builder.reshape(ordered, {whole.begin(), whole.end()}) : ordered;
        inputs.push_back({builder.read(samples, first).layer, shape});
    }
    return builder.value_of(builder.add(Concat{}, inputs), frame).typed_like(leader);
}

Value expand(Builder& builder, const Value& x, const Integers& extents) {
    if (x.is_constant()) return builder.constants.expanded(x, extents);
    if (product(extents) == x.size()) return builder.reshape(x, extents);
    Integers added = with_rank(x.extents(), extents.size());
    for (size_t axis = 0; axis < added.size(); ++axis) added[axis] = extents[axis] / added[axis];
    return combine(builder, Add{}, {x, builder.constants.filled(added, 0)});
}

Value combine(Builder& builder, const LayerDefinition& layer, const Values& operands) {
    const Value& leader = leader_of(builder, operands);
    const View view = common_view(leader, operands);
    if (view.size() == 0) fail("its result is empty");
    const Frame frame(view);
    const Reading first = builder.read(builder.in_frame(leader, frame));
    const bool broadcasts = std::ranges::any_of(operands, [&](const Value& x) {
        return sample_shape(reordered(frame.pieces_of(x.extents()), frame.order())) != first.shape;
    });

    std::vector<Reading> inputs;
    for (const Value& x : operands) {
        Reading& input = inputs.emplace_back(builder.read(builder.in_frame(x, frame), first));
        const Shape own = builder.draft.layers[broadcasts ? input.layer : first.layer].shape;
        if (!broadcasts || significant_extents(own) == significant_extents(input.shape)) input.shape = own;
    }
    return builder.value_of(builder.add(layer, inputs), frame).typed_like(leader);
}

Value plus(Builder& builder, const Value& a, const Value& b) { return sum_or_product(builder, a, b, true); }

Value times(Builder& builder, const Value& a, const Value& b) { return sum_or_product(builder, a, b, false); }

Value times(Builder& builder, const Value& x, double factor) {
    return times(builder, x, builder.constants.of({}, {factor}, DataType::F64));
}

Value minus(Builder& builder, const Value& a, const Value& b) { return plus(builder, a, times(builder, b, -1)); }

Value activate(Builder& builder, const Value& x, const std::string& function) {
    return builder.apply(x, Activation{function});
}

Value choose(Builder& builder, const Value& test, const Value& then, const Value& otherwise) {
    return combine(builder, Where{}, {test.fixed(), then.fixed(), otherwise.fixed()}).typed_like(then);
}

Value reduce(Builder& builder, const Value& x, const Order& axes, PoolMethod method) {
    // The order of the terms is free, so they are taken as they lie, along one further axis.
    Value terms = x;
    Digits digits;
    for (const size_t axis : axes) {
        const Digits taken = std::exchange(terms.view.axes[axis], {});
        digits.insert(digits.end(), taken.begin(), taken.end());
    }
    if (digits.empty()) return x;
    const Integers extents = terms.extents();
    terms.view.axes.push_back(reordered(digits, memory_order(digits)));

    const Builder::Along along = builder.along(terms, x.rank(), Frame::Place::AsItLies);
    const Frame& frame = along.frame;
    const size_t source = along.input.layer;
    const Shape own = builder.draft.layers[source].shape;
    const Shape rows{terms.extent(x.rank()), frame.inner()};
    const size_t layer = frame.outer() == 1
                             ? builder.add(GlobalPool{.method = method},
                                           {{source, own.rank() > 1 && own.back() == frame.inner() ? own : rows}})
                             : builder.add(AdaptivePool2d{.method = method, .size = {frame.outer(), 1}},
                                           {{source, rows.batched(frame.outer())}});
    return builder.reshape(builder.value_of(layer, frame).typed_like(x), extents);
}

}  // namespace lamina::onnx::importing
