// The operators that make constants, or move elements without changing them.

#include <lamina/operators/layers/basic.h>
#include <lamina/operators/layers/transformer.h>
#include <lamina/serialization/onnx/import/patterns.h>

#include <algorithm>
#include <cmath>
#include <limits>

namespace lamina::onnx::importing {
namespace {

Value list_of(Constants& constants, const Integers& numbers) {
    constants.charge(std::ssize(numbers), sizeof(Index));
    return Constants::of(Array{Tensor::from({std::ssize(numbers)}, numbers)});
}

Integers part_of(const Integers& extents, size_t first, size_t end) {
    return {extents.begin() + static_cast<Index>(first), extents.begin() + static_cast<Index>(end)};
}

Integers spliced(const Integers& extents, size_t axis, const Integers& replacement) {
    Integers result = part_of(extents, 0, axis);
    result.insert(result.end(), replacement.begin(), replacement.end());
    result.insert(result.end(), extents.begin() + static_cast<Index>(axis) + 1, extents.end());
    return result;
}

/// A position that counts from the end if it is negative, kept within bounds.
Index clamped_position(Index position, Index extent, Index least, Index most) {
    return std::max(least, std::min(position < 0 ? position + extent : position, most));
}

Value translate_constant(Call& call) {
    const auto& attributes = call.node.attributes;
    if (attributes.contains("value_ints")) return list_of(call.constants, call.get<Integers>("value_ints"));
    if (attributes.contains("value_int"))
        return call.builder.reshape(list_of(call.constants, {call.get<Index>("value_int")}), {});
    if (attributes.contains("value_float")) return call.constants.scalar(call.get<float>("value_float"));
    if (!attributes.contains("value_floats")) return Constants::of(call.get<Array>("value"));
    const auto numbers = call.get<std::vector<float>>("value_floats");
    return Constants::of(Array{Tensor::from({std::ssize(numbers)}, numbers)});
}

Value translate_constant_of_shape(Call& call) {
    const Value number = Constants::of(call.get<Array>("value", Array{Tensor::zeros({1})}));
    return call.constants.expanded(call.builder.reshape(number, {}), call.constants.integers(call.constant(0)));
}

Value translate_range(Call& call) {
    const double start = call.number(0);
    const double step = call.number(2);
    const double steps = std::ceil((call.number(1) - start) / step);
    if (!(steps <= max_elements)) fail("has no end in reach");
    const auto count = static_cast<Index>(std::max(steps, 0.0));
    call.constants.charge(count, sizeof(double));
    std::vector<double> numbers(static_cast<size_t>(count));
    for (Index i = 0; i < count; ++i) numbers[i] = start + static_cast<double>(i) * step;
    return call.constants.of({count}, numbers, call.input().type);
}

Value translate_triangle(Call& call) {
    const Value& x = call.constant(0);
    require_rank(x, 2);
    const double diagonal = call.has(1) ? call.number(1) : 0;
    const bool keeps_upper = call.flag("upper", true);
    const Index rows = x.extent(x.rank() - 2);
    const Index columns = x.extent(x.rank() - 1);
    std::vector<double> numbers = call.constants.numbers(x);
    for (Index i = 0; i < std::ssize(numbers); ++i) {
        const Index above = i % columns - i / columns % rows;
        if (keeps_upper ? static_cast<double>(above) < diagonal : static_cast<double>(above) > diagonal) numbers[i] = 0;
    }
    return call.constants.of(x.extents(), numbers, x.type).typed_like(x);
}

Value translate_shape(Call& call) {
    const Integers extents = call.input().extents();
    const Index rank = std::ssize(extents);
    const Index start = clamped_position(call.get<Index>("start", 0), rank, 0, rank);
    const Index end = clamped_position(call.get<Index>("end", rank), rank, start, rank);
    return list_of(call.constants, {extents.begin() + start, extents.begin() + end});
}

Value translate_size(Call& call) { return call.builder.reshape(list_of(call.constants, {call.input().size()}), {}); }

Value cast(Call& call, DataType type, bool to_bools) {
    const Value& x = call.input();
    if (to_bools) return x.is_bool ? x : is_nonzero(call.builder, x);
    if (x.is_constant()) return call.constants.converted(x, type);
    if (is_floating(type) && call.builder.vocabularies.contains(layer_of(x)))
        fail("is not supported from token ids to floats; give the model those as an input of their own");
    const bool keeps_values = type == x.type || type == DataType::I64 || type == DataType::I32;
    const bool rounds = type == DataType::BF16 ? type != x.type : !is_floating(type) && is_floating(x.type);
    if (!x.is_bool && (rounds || !(is_floating(type) || keeps_values)))
        fail("is not supported from samples of {} to {}", to_string(x.type), to_string(type));
    return x.typed(type);
}

Value translate_cast(Call& call) {
    const auto code = call.get<Index>("to");
    const std::optional<DataType> type = type_of_code(code);
    if (!type) fail("the attribute to = {} is not supported", code);
    return cast(call, *type, code == bool_code);
}

Value translate_cast_like(Call& call) { return cast(call, call.input(1).type, call.input(1).is_bool); }

/// TorchScript's exporter stores equal parameters once, and names the others by Identity.
Value translate_identity(Call& call) {
    Value x = call.input();
    if (!x.origin.empty()) x.origin = call.node.outputs.front();
    return x;
}

Value translate_dropout(Call& call) {
    if (call.has(2) && call.number(2) != 0) fail("training mode is not supported; export the model for inference");
    const double rate = call.has(1) ? call.number(1) : call.get<float>("ratio", 0.5F);
    return rate == 0 || call.input().is_constant() ? call.input() : call.builder.apply(call.real(), Dropout{rate});
}

Value translate_reshape(Call& call) {
    const Value& x = call.input();
    Integers extents = call.constants.integers(call.constant(1));
    for (size_t axis = 0; axis < std::min(extents.size(), x.rank()) && !call.flag("allowzero"); ++axis)
        if (extents[axis] == 0) extents[axis] = x.extent(axis);
    if (const auto open = std::ranges::find(extents, -1); open != extents.end()) {
        *open = 1;
        *open = x.size() / std::max<Index>(product(extents), 1);
    }
    return call.builder.reshape(x, extents);
}

Value translate_flatten(Call& call) {
    const Integers extents = call.input().extents();
    const auto axis = call.get<Index>("axis", 1);
    const size_t cut = axis == std::ssize(extents) ? extents.size() : axis_among(axis, extents.size());
    return call.builder.reshape(call.input(),
                                {product(part_of(extents, 0, cut)), product(part_of(extents, cut, extents.size()))});
}

Value translate_squeeze(Call& call) {
    const Value& x = call.input();
    const Order axes = axes_among(call.list("axes", 1), x.rank());
    View view;
    for (size_t axis = 0; axis < x.rank(); ++axis) {
        const bool is_named = std::ranges::count(axes, axis) > 0;
        if (is_named && x.view.has_batch(axis)) throw MixesSamples();
        if (is_named && x.extent(axis) != 1) fail("cannot drop axis {} of {}", axis, printed(x.extents()));
        if (axes.empty() ? x.extent(axis) != 1 : !is_named) view.axes.push_back(x.view.axes[axis]);
    }
    return x.seen_as(view);
}

Value translate_unsqueeze(Call& call) {
    const Integers named = call.list("axes", 1);
    Integers extents = call.input().extents();
    std::ignore = product(Integers(named.size(), 1));  // Refuses too many.
    Order axes = axes_among(named, extents.size() + named.size());
    std::ranges::sort(axes);
    for (const size_t axis : axes) extents.insert(extents.begin() + static_cast<Index>(axis), 1);
    return call.builder.reshape(call.input(), extents);
}

Value translate_transpose(Call& call) {
    const Value& x = call.input();
    const Order forwards = identity_order(x.rank());
    const Order order = axes_among(call.get<Integers>("perm", Integers(forwards.rbegin(), forwards.rend())), x.rank());
    if (order.size() != x.rank()) fail("orders {} axes of a tensor that has {}", order.size(), x.rank());
    return x.transposed(order);
}

Value translate_slice(Call& call) {
    Value x = call.input();
    const Integers starts = call.list("starts", 1);
    const Integers ends = call.list("ends", 2);
    Order axes = axes_among(call.list("axes", 3), x.rank());
    if (axes.empty()) axes = identity_order(std::min(starts.size(), x.rank()));
    const Integers steps = call.has(4) ? call.list("steps", 4) : Integers(starts.size(), 1);
    if (ends.size() != starts.size() || axes.size() != starts.size() || steps.size() != starts.size() ||
        std::ranges::count(steps, 0) > 0)
        fail("needs a start, an end and a step other than 0 for each axis");

    for (size_t i = 0; i < axes.size(); ++i) {
        const Index extent = x.extent(axes[i]);
        const bool ends_later = ends[i] > extent && ends[i] < std::numeric_limits<std::int32_t>::max();
        if (x.view.has_batch(axes[i]) && (ends_later || starts[i] < -extent))
            throw MixesSamples();  // It would cut a larger batch.
        const Index step = std::clamp(steps[i], -extent - 1, extent + 1);
        const Index back = step < 0 ? 1 : 0;
        const Index start = clamped_position(starts[i], extent, 0, extent - back);
        const Index end = clamped_position(ends[i], extent, -back, extent - back);
        const Index length = extent == 0 ? 0 : std::max<Index>(step < 0 ? start - end : end - start, 0);
        x = slice(call.builder, x, axes[i], start, divide_up(length, std::abs(step)), step);
    }
    return x;
}

Values translate_split(Call& call) {
    const Value& x = call.input();
    const size_t axis = axis_among(call.get<Index>("axis", 0), x.rank());
    const Index parts = std::ssize(call.node.outputs);
    Integers sizes = call.list("split", 1);
    if (sizes.empty()) {
        sizes.assign(static_cast<size_t>(parts), divide_up(x.extent(axis), parts));
        sizes.back() = x.extent(axis) - (parts - 1) * sizes.back();
    }
    Values pieces;
    Index start = 0;
    for (const Index size : sizes) {
        if (size < 0 || size > x.extent(axis) - start || std::ssize(sizes) != parts) break;
        pieces.push_back(slice(call.builder, x, axis, start, size));
        start += size;
    }
    if (std::ssize(pieces) != parts || start != x.extent(axis))
        fail("cannot split {} entries into {} for {} outputs", x.extent(axis), printed(sizes), parts);
    return pieces;
}

/// Without the row of zeros that Lamina's export appends for the padding id.
const Value& table_of(Call& call) {
    const Expression table(call, call.node.inputs.front());
    const bool is_padded = table.is("Concat") && table.call().node.inputs.size() == 2 &&
                           table[0].value().extent(0) + 1 == table.value().extent(0) &&
                           call.constants.all_of(table[1].value(), [](double number) { return number == 0; });
    return is_padded ? table[0].value() : call.input();
}

Value embed(Call& call, const Value& table, const Value& ids) {
    Builder& builder = call.builder;
    if (builder.source_of(ids).type != "input" || is_floating(ids.type) || !is_floating(table.type))
        fail("is supported with indices that are constant, or an input that looks up rows of floats");
    const Integers row = part_of(table.extents(), 1, table.rank());
    const Index features = product(row);
    const size_t layer = builder.add(Embedding{.vocabulary = table.extent(0), .features = features},
                                     {{layer_of(ids), builder.source_of(ids).shape}},
                                     {{"weight", builder.reshape(table, {table.extent(0), features})}});
    View view = ids.view;
    for (Digits& axis : view.axes)
        for (Digit& digit : axis) digit.stride *= features;
    std::ranges::copy(View::dense(row).axes, std::back_inserter(view.axes));
    return Value{view, layer}.typed_like(table);
}

Value translate_gather(Call& call) {
    const Value& x = call.input();
    const size_t axis = axis_among(call.get<Index>("axis", 0), x.rank());
    if (x.is_constant() && axis == 0 && !call.input(1).is_constant()) return embed(call, table_of(call), call.input(1));

    const Index extent = x.extent(axis);
    Integers indices = call.constants.integers(call.constant(1));
    for (Index& index : indices) {
        if (index < -extent || index >= extent) fail("takes entry {} of an axis of {}", index, extent);
        if (index < 0) index += extent;
    }
    return call.builder.reshape(pick(call.builder, x, axis, indices),
                                spliced(x.extents(), axis, call.input(1).extents()));
}

Value translate_concat(Call& call) {
    return concat(call.builder, call.inputs(), axis_among(call.get<Index>("axis"), call.input().rank()));
}

Value translate_expand(Call& call) {
    const Integers extents = broadcast(call.input().extents(), call.constants.integers(call.constant(1)));
    return expand(call.builder, call.input(), extents);
}

Value translate_tile(Call& call) {
    const Integers repeats = call.constants.integers(call.constant(1));
    if (repeats.size() != call.input().rank()) fail("needs a count for each axis");
    Value x = call.input();
    for (size_t axis = 0; axis < repeats.size(); ++axis) {
        const Integers extents = x.extents();
        const Value rows = call.builder.reshape(x, spliced(extents, axis, {1, extents[axis]}));
        const Value copies =
            expand(call.builder, rows, broadcast(rows.extents(), spliced(extents, axis, {repeats[axis], 1})));
        x = call.builder.reshape(copies, spliced(extents, axis, {repeats[axis] * extents[axis]}));
    }
    return x;
}

/// The entries that padding with the axis's own ones takes.
Integers padded_indices(const std::string& mode, Index extent, Index before, Index after) {
    const Index period = mode == "wrap" ? extent : std::max<Index>(2 * extent - 2, 1);
    Integers indices;
    for (Index i = -before; i < extent + after; ++i) {
        const Index phase = (i % period + period) % period;
        const Index folded = phase < extent ? phase : period - phase;
        indices.push_back(mode == "edge" ? std::clamp<Index>(i, 0, extent - 1) : folded);
    }
    return indices;
}

Value pad_axis(Call& call, Value x, size_t axis, Index before, Index after, double filling) {
    const auto mode = call.get<std::string>("mode", "constant");
    const Index extent = x.extent(axis);
    if (std::min(before, after) < -extent || std::max(before, after) > max_elements || extent == 0 ||
        std::min<Index>(before, 0) + std::min<Index>(after, 0) <= -extent ||
        (mode != "constant" && std::min(before, after) < 0))
        fail("cannot pad {} entries by {} and {}", extent, before, after);
    if (mode != "constant") {
        call.constants.charge(extent + before + after, sizeof(Index));
        return pick(call.builder, x, axis, padded_indices(mode, extent, before, after));
    }
    const Index start = std::max<Index>(-before, 0);
    x = slice(call.builder, x, axis, start, extent - start + std::min<Index>(after, 0));
    const auto border = [&](Index width) {
        const Value number = call.constants.of({}, {filling}, x.type).typed_like(x);
        return call.constants.expanded(number, spliced(x.extents(), axis, {std::max<Index>(width, 0)}));
    };
    return concat(call.builder, {border(before), x, border(after)}, axis);
}

Value translate_pad(Call& call) {
    Value x = call.input();
    const Integers pads = call.list("pads", 1);
    const Order axes = call.has(3) ? axes_among(call.list("axes", 3), x.rank()) : identity_order(x.rank());
    if (pads.size() != 2 * axes.size()) fail("needs two widths for each axis, not {}", printed(pads));
    const double filling = call.has(2) ? call.number(2) : call.get<float>("value", 0.0F);
    for (size_t i = 0; i < axes.size(); ++i)
        if (pads[i] != 0 || pads[axes.size() + i] != 0)
            x = pad_axis(call, x, axes[i], pads[i], pads[axes.size() + i], filling);
    if (call.get<std::string>("mode", "constant") == "constant" && filling == 0 && !call.has(3))
        call.scope.paddings[call.node.outputs.front()] = {call.input(), pads};
    return x;
}

Value move_blocks(Call& call) {
    const Value& x = call.input();
    require_rank(x, 4, 4);
    const auto block = call.get<Index>("blocksize");
    const Index area = product(Integers{block, block});
    if (area == 0) fail("its blocks are empty");
    const auto [n, c, h, w] = std::array{x.extent(0), x.extent(1), x.extent(2), x.extent(3)};
    const auto rearranged = [&](const Integers& pieces, const Order& order, const Integers& extents) {
        return call.builder.reshape(call.builder.reshape(x, pieces).transposed(order), extents);
    };
    if (call.node.type == "SpaceToDepth")
        return rearranged({n, c, h / block, block, w / block, block}, {0, 3, 5, 1, 2, 4},
                          {n, product(Integers{c, area}), h / block, w / block});
    const Integers extents{n, c / area, h * block, w * block};
    if (call.get<std::string>("mode", "DCR") == "DCR")
        return rearranged({n, block, block, c / area, h, w}, {0, 3, 4, 1, 5, 2}, extents);
    return rearranged({n, c / area, block, block, h, w}, {0, 1, 4, 2, 5, 3}, extents);
}

}  // namespace

void add_shape_translators(Translators& translators) {
    translators["Constant"] = single("value value_int value_ints value_float value_floats", translate_constant);
    translators["ConstantOfShape"] = single("value", translate_constant_of_shape);
    translators["Range"] = single("", translate_range);
    translators["Trilu"] = single("upper", translate_triangle);
    translators["Shape"] = single("start end", translate_shape);
    translators["Size"] = single("", translate_size);
    translators["Cast"] = single("to saturate round_mode", translate_cast);
    translators["CastLike"] = single("saturate round_mode", translate_cast_like);
    translators["Identity"] = single("", translate_identity);
    translators["Dropout"] = single("ratio seed is_test=1", translate_dropout);
    translators["Reshape"] = single("allowzero", translate_reshape);
    translators["Flatten"] = single("axis", translate_flatten);
    translators["Squeeze"] = single("axes", translate_squeeze);
    translators["Unsqueeze"] = single("axes", translate_unsqueeze);
    translators["Transpose"] = single("perm", translate_transpose);
    translators["Slice"] = single("starts ends axes", translate_slice);
    translators["Split"] = {"axis split num_outputs", translate_split};
    translators["Gather"] = single("axis", translate_gather);
    translators["Concat"] = single("axis", translate_concat);
    translators["Expand"] = single("", translate_expand);
    translators["Tile"] = single("", translate_tile);
    translators["Pad"] = single("pads value mode=constant|reflect|edge|wrap", translate_pad);
    translators["DepthToSpace"] = single("blocksize mode=DCR|CRD", move_blocks);
    translators["SpaceToDepth"] = single("blocksize", move_blocks);
}

}  // namespace lamina::onnx::importing
