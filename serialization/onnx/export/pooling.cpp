#include <lamina/framework/core/fail.h>
#include <lamina/operators/pooling/pool_op.h>
#include <lamina/operators/pooling/unpool_op.h>
#include <lamina/serialization/onnx/export/axis_taps.h>
#include <lamina/serialization/onnx/export/exporters.h>

#include <algorithm>
#include <limits>

namespace lamina::onnx::exporting {
namespace {

Exported pooled_input(const PoolOp& op, const Site& site) {
    GraphBuilder& graph = site.graph;
    const Exported& x = site.input();
    if (!op.rule().is_max() || op.rule().nan == PoolNan::Propagate) return x;
    const std::string least = graph.number(-std::numeric_limits<double>::infinity());
    return x.as(graph.add("Where", {graph.add("IsNaN", {x.name}), least, x.name}));
}

bool reaches_past_padding(const WindowAxis& axis) { return axis.overhang() > axis.after; }

/// Lamina leaves out a last window that would hold only padding, and runtimes differ on that.
bool rounds_up(const WindowAxis& axis) {
    return axis.output == divide_up(axis.input + axis.before + axis.after - axis.size, axis.stride) + 1;
}

/// The same windows without ceil mode.
std::vector<WindowAxis> fully_padded(std::vector<WindowAxis> axes) {
    for (WindowAxis& axis : axes) axis.after = std::max(axis.after, axis.overhang());
    return axes;
}

void check_few_taps(const WindowAxis& axis) {
    constexpr Index most_taps = Index{1} << 22;
    Index taps = std::max(axis.input, axis.output);
    for (int o = 0; o < axis.output && taps <= most_taps; ++o) taps += axis.taps(o).size();
    if (taps > most_taps) fail("its windows would need a table of over {} entries along one axis", most_taps);
}

/// One axis at a time, for windows that no ONNX pooling has.
Exported pool_by_taps(GraphBuilder& graph, const PoolOp& op, Exported x) {
    for (size_t position = 0; const WindowAxis& axis : axes_of(op.geometry())) {
        check_few_taps(axis);
        AxisTaps taps(static_cast<size_t>(axis.output));
        for (int o = 0; o < axis.output; ++o)
            for (int j = axis.taps(o).begin; j < axis.taps(o).end; ++j)
                taps[o].push_back({axis.start(o) + j, 1.0 / axis.divisor(o, op.rule().count_padding)});
        x = (op.rule().is_max() ? max_of_taps : sum_of_taps)(graph, x, position++, taps);
    }
    return x;
}

Results export_pool(const PoolOp& op, const Site& site) {
    GraphBuilder& graph = site.graph;
    std::vector<WindowAxis> axes = axes_of(op.geometry());
    const bool overhangs = std::ranges::any_of(axes, reaches_past_padding);
    for (WindowAxis& axis : axes)
        if (overhangs && !rounds_up(axis)) axis.after = std::min(axis.after, axis.overhang());
    const bool uses_ceil_mode = overhangs && std::ranges::all_of(axes, rounds_up);
    const bool counts_padding =
        !op.rule().is_max() && op.rule().count_padding &&
        std::ranges::any_of(axes, [](const auto& axis) { return axis.before + axis.after > 0; });

    // ONNX Runtime has divided wrongly where padding that counts is uneven.
    const bool is_even = each(axes, &WindowAxis::before) == each(axes, &WindowAxis::after);
    if (std::ranges::any_of(axes, &WindowAxis::adaptive) ||
        (counts_padding && (!is_even || overhangs != uses_ceil_mode)))
        return {pool_by_taps(graph, op, pooled_input(op, site))};

    GraphBuilder::Attributes attributes = window_attributes(uses_ceil_mode ? axes : fully_padded(axes));
    if (uses_ceil_mode) attributes["ceil_mode"] = 1;
    if (counts_padding) attributes["count_include_pad"] = 1;
    const Exported x = graph.with_channels_first(pooled_input(op, site));
    Results results;
    for (const std::string& name : op.rule().is_max() ? graph.add_with_outputs(2, "MaxPool", {x.name}, attributes)
                                                      : graph.add_with_outputs(1, "AveragePool", {x.name}, attributes))
        results.push_back({name, op.output_shape(), x.order});
    return results;
}

Exported export_global_pool(const GlobalPoolOp& op, const Site& site) {
    GraphBuilder& graph = site.graph;
    const Exported x = pooled_input(op, site);
    const bool is_max = op.rule().is_max();
    if (x.channel_place() == 1)
        return {graph.add("Flatten", {graph.add(is_max ? "GlobalMaxPool" : "GlobalAveragePool", {x.name})}),
                op.output_shape()};

    Integers places;
    for (size_t axis = 0; axis + 1 < x.shape.rank(); ++axis) places.push_back(x.place_of(axis));
    return {graph.add(is_max ? "ReduceMax" : "ReduceMean", {x.name, graph.integers(places)}, {{"keepdims", 0}}),
            op.output_shape()};
}

Exported spread_averages(const UnpoolOp& op, const Site& site) {
    Exported x = site.input();
    for (size_t position = 0; const WindowAxis& axis : axes_of(op.geometry())) {
        check_few_taps(axis);
        AxisTaps taps(static_cast<size_t>(axis.input));
        for (int i = 0; i < axis.input; ++i)
            for (int o = axis.outputs_covering(i).begin; o < axis.outputs_covering(i).end; ++o)
                taps[i].push_back({o, 1.0 / axis.divisor(o, op.rule().count_padding)});
        x = sum_of_taps(site.graph, x, position++, taps);
    }
    return x;
}

// ONNX's winners are places in the image that was pooled, so that is restored first, and then cut or padded.
Exported export_unpool(const UnpoolOp& op, const Site& site) {
    if (!op.rule().is_max()) return spread_averages(op, site);
    GraphBuilder& graph = site.graph;
    const Exported x = graph.with_channels_first(site.input());
    const Exported& winners = site.inputs[1];
    std::vector<WindowAxis> pooled = axes_of(dynamic_cast<const PoolBase&>(*winners.producer).geometry());
    for (WindowAxis& axis : pooled) axis.after = axis.overhang();

    const Integers sides = each(pooled, &WindowAxis::input);
    const std::string shape = graph.batched_like(x.name, Shape(sides).batched(x.shape.back()));
    std::string y = graph.add("MaxUnpool", {x.name, winners.name, shape}, window_attributes(pooled));

    const Integers wanted = each(axes_of(op.geometry()), &WindowAxis::input);
    if (wanted != sides) {
        Integers pads(sides.size() + 4);
        for (size_t axis = 0; axis < sides.size(); ++axis) pads.push_back(wanted[axis] - sides[axis]);
        y = graph.add("Pad", {y, graph.integers(pads)});
    }
    return {y, op.output_shape(), x.order};
}

}  // namespace

void add_pooling_exporters(Exporters& exporters) {
    exporters.add<PoolOp>(export_pool);
    exporters.add<AdaptivePoolOp>(export_pool);
    exporters.add<GlobalPoolOp>(export_global_pool);
    exporters.add<UnpoolOp>(export_unpool);
}

}  // namespace lamina::onnx::exporting
