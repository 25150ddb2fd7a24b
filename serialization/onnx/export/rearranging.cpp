#include <lamina/operators/rearrangement/concat_op.h>
#include <lamina/operators/rearrangement/narrow_op.h>
#include <lamina/operators/rearrangement/reshape_op.h>
#include <lamina/operators/rearrangement/resize_op.h>
#include <lamina/operators/rearrangement/slice_op.h>
#include <lamina/operators/rearrangement/tiling_ops.h>
#include <lamina/operators/rearrangement/transpose_op.h>
#include <lamina/serialization/onnx/export/axis_taps.h>
#include <lamina/serialization/onnx/export/exporters.h>

#include <algorithm>

namespace lamina::onnx::exporting {
namespace {

Exported export_reshape(const ReshapeOp& op, const Site& site) {
    const Exported& x = site.input();
    if (x.shape == op.output_shape()) return x;
    AxisOrder long_axes = x.order;
    std::erase_if(long_axes, [&](size_t axis) { return x.shape[axis] == 1; });
    const std::string ordered = std::ranges::is_sorted(long_axes) ? x.name : site.graph.with_channels_last(x).name;
    return {site.graph.reshape(ordered, op.output_shape()), op.output_shape()};
}

// Only the names of the axes change. So the transposes at the ends of an imported network vanish again.
Exported export_transpose(const TransposeOp& op, const Site& site) {
    const Integers& axes = op.axes().sizes;
    AxisOrder order = site.input().order;
    for (size_t& axis : order)
        axis = static_cast<size_t>(std::ranges::find(axes, static_cast<Index>(axis)) - axes.begin());
    return {site.input().name, op.output_shape(), order};
}

Exported export_concat(const ConcatOp& op, const Site& site) {
    const auto [inputs, order] = site.in_one_order(op.output_shape().rank());
    const Exported y{"", op.output_shape(), order};
    return y.as(site.graph.add("Concat", inputs, {{"axis", y.channel_place()}}));
}

Exported export_slice(const SliceOp& op, const Site& site) {
    GraphBuilder& graph = site.graph;
    const Exported& x = site.input();
    const Index entry = op.map().rows.origin;
    if (x.shape.rank() == 1) return {graph.add("Gather", {x.name, graph.integers({entry})}, {{"axis", 1}}), {1}};
    AxisOrder order;
    for (const size_t axis : x.order)
        if (axis > 0) order.push_back(axis - 1);
    return {graph.add("Gather", {x.name, graph.integer(entry)}, {{"axis", x.place_of(0)}}), op.output_shape(), order};
}

Exported export_narrow(const NarrowOp& op, const Site& site) {
    const Exported& x = site.input();
    const auto [axis, start, count, step] = op.settings();
    GraphBuilder::Inputs inputs{x.name};
    for (const Index value : {start, start + (count - 1) * step + 1, x.place_of(static_cast<size_t>(axis)), step})
        inputs.push_back(site.graph.integers({value}));
    return {site.graph.add("Slice", inputs), op.output_shape(), x.order};
}

/// Along the rows and then the columns. Tiles lie side by side.
Exported mapped(GraphBuilder& graph, const IndexMap& map, Exported x) {
    for (size_t position = 0; const AxisMap& axis : {map.rows, map.columns}) {
        AxisTaps taps(static_cast<size_t>(map.is_transposed ? axis.input : axis.tiles * axis.size));
        bool moves = std::ssize(taps) != x.shape[position];
        for (int o = 0; o < std::ssize(taps); ++o) {
            const Taps read = map.taps(axis, o);
            for (int k = 0; k < read.count; ++k) taps[o].push_back({read[k]});
            moves = moves || read.count != 1 || read.first != o;
        }
        if (moves) x = sum_of_taps(graph, x, position, taps);
        ++position;
    }
    return x;
}

Exported export_resize(const ResizeOp& op, const Site& site) {
    GraphBuilder& graph = site.graph;
    const AxisMap& rows = op.map().rows;
    const AxisMap& columns = op.map().columns;
    const bool interpolates = rows.interpolates || columns.interpolates;
    const bool is_multiple = rows.size % rows.input == 0 && columns.size % columns.input == 0;

    // Otherwise a runtime's floats could round to another nearest pixel.
    const bool repeats = is_multiple && rows.origin == 0 && columns.origin == 0;
    if (!interpolates && !repeats) return mapped(graph, op.map(), site.input());

    const bool aligns_corners = (rows.interpolates ? rows : columns).origin == 0;
    constexpr const char* placing = "coordinate_transformation_mode";
    GraphBuilder::Attributes attributes{{"mode", "nearest"}, {"nearest_mode", "floor"}, {placing, "asymmetric"}};
    if (interpolates) attributes = {{"mode", "linear"}, {placing, aligns_corners ? "align_corners" : "half_pixel"}};

    const Exported x = graph.with_channels_first(site.input());
    GraphBuilder::Inputs inputs{x.name, ""};
    if (is_multiple) {
        const std::vector scales{1, 1, rows.size / rows.input, columns.size / columns.input};
        inputs.push_back(graph.constant(Tensor::copy_of(Tensor::from({4}, scales), DataType::F32)));
    } else {
        inputs.insert(inputs.end(), {"", graph.batched_like(x.name, {x.shape.back(), rows.size, columns.size})});
    }
    return {graph.add("Resize", inputs, attributes), op.output_shape(), x.order};
}

std::string swap_middle_axes(GraphBuilder& graph, const std::string& x) {
    return graph.add("Transpose", {x}, {{"perm", Integers{0, 1, 3, 2, 4}}});
}

Exported export_shape_to_batch(const ShapeToBatchOp& op, const Site& site) {
    GraphBuilder& graph = site.graph;
    const auto& [rows, columns, channels, is_transposed] = op.map();
    const Shape image{rows.input, columns.input, channels};
    const std::string pixels = graph.reshape(graph.with_channels_last(site.input()).name, image);
    const std::string grid = graph.reshape(mapped(graph, op.map(), {pixels, image}).name,
                                           {rows.tiles, rows.size, columns.tiles, Index{columns.size} * channels});
    return {graph.reshape(swap_middle_axes(graph, grid), op.output_shape()), op.output_shape()};
}

Exported export_batch_to_shape(const BatchToShapeOp& op, const Site& site) {
    GraphBuilder& graph = site.graph;
    const auto& [rows, columns, channels, is_transposed] = op.map();
    const std::string tiles = graph.reshape(graph.with_channels_last(site.input()).name,
                                            {rows.tiles, columns.tiles, rows.size, Index{columns.size} * channels});
    const Shape grid{Index{rows.tiles} * rows.size, Index{columns.tiles} * columns.size, channels};
    const std::string laid = graph.reshape(swap_middle_axes(graph, tiles), grid);
    return {graph.reshape(mapped(graph, op.map(), {laid, grid}).name, op.output_shape()), op.output_shape()};
}

}  // namespace

void add_rearranging_exporters(Exporters& exporters) {
    exporters.add<ReshapeOp>(export_reshape);
    exporters.add<TransposeOp>(export_transpose);
    exporters.add<ConcatOp>(export_concat);
    exporters.add<SliceOp>(export_slice);
    exporters.add<NarrowOp>(export_narrow);
    exporters.add<ResizeOp>(export_resize);
    exporters.add<ShapeToBatchOp>(export_shape_to_batch);
    exporters.add<BatchToShapeOp>(export_batch_to_shape);
}

}  // namespace lamina::onnx::exporting
