#include <lamina/serialization/onnx/export/axis_taps.h>

#include <algorithm>

namespace lamina::onnx::exporting {
namespace {

Index most_taps(const AxisTaps& taps) {
    size_t most = 1;
    for (const std::vector<AxisTap>& row : taps) most = std::max(most, row.size());
    return static_cast<Index>(most);
}

Exported resized_along(Exported x, size_t axis, Index extent, std::string name) {
    Integers extents(x.shape.begin(), x.shape.end());
    extents[axis] = extent;
    return {std::move(name), Shape(extents), std::move(x.order)};
}

}  // namespace

Exported sum_of_taps(GraphBuilder& graph, const Exported& x, size_t axis, const AxisTaps& taps) {
    const Index outputs = std::ssize(taps);
    const Index width = most_taps(taps);
    const Index place = x.place_of(axis);
    const Index zero = x.shape[axis];  // A cell after the last fills the rows that have fewer taps.

    Integers positions;
    std::vector<double> weights;
    for (std::vector<AxisTap> row : taps) {
        row.resize(static_cast<size_t>(width), {zero});
        for (const AxisTap& tap : row) {
            positions.push_back(tap.position);
            weights.push_back(tap.weight);
        }
    }

    std::string y = x.name;
    const Index rank = std::ssize(x.order) + 1;
    if (std::ranges::count(positions, zero) > 0) {
        Integers pads(static_cast<size_t>(2 * rank));
        pads[rank + place] = 1;
        y = graph.add("Pad", {y, graph.integers(pads)});
    }
    Integers extents = width > 1 ? Integers{outputs, width} : Integers{outputs};
    y = graph.add("Gather", {y, graph.constant(Tensor::from(Shape(extents), positions))}, {{"axis", place}});
    if (std::ranges::count(weights, 1) < std::ssize(weights)) {
        extents.resize(extents.size() + static_cast<size_t>(rank - 1 - place), 1);
        y = graph.add("Mul", {y, graph.constant(Tensor::from(Shape(extents), weights))});
    }
    if (width > 1) y = graph.add("ReduceSum", {y, graph.integers({place + 1})}, {{"keepdims", 0}});
    return resized_along(x, axis, outputs, y);
}

Exported max_of_taps(GraphBuilder& graph, const Exported& x, size_t axis, const AxisTaps& taps) {
    const Index width = most_taps(taps);
    const Index place = x.place_of(axis);
    Integers positions;
    for (const std::vector<AxisTap>& row : taps)
        for (Index k = 0; k < width; ++k) positions.push_back(row[std::min(k, std::ssize(row) - 1)].position);
    const std::string table = graph.constant(Tensor::from({std::ssize(taps), width}, positions));
    const std::string windows = graph.add("Gather", {x.name, table}, {{"axis", place}});
    return resized_along(x, axis, std::ssize(taps),
                         graph.add("ReduceMax", {windows, graph.integers({place + 1})}, {{"keepdims", 0}}));
}

std::vector<WindowAxis> axes_of(const WindowGeometry& geometry) {
    const std::vector all{geometry.planes, geometry.rows, geometry.columns};
    return {all.end() - geometry.rank, all.end()};
}

Integers each(const std::vector<WindowAxis>& axes, int WindowAxis::* size) {
    Integers sizes;
    for (const WindowAxis& axis : axes) sizes.push_back(axis.*size);
    return sizes;
}

GraphBuilder::Attributes window_attributes(const std::vector<WindowAxis>& axes) {
    Integers pads = each(axes, &WindowAxis::before);
    for (const WindowAxis& axis : axes) pads.push_back(axis.after);
    return {
        {"kernel_shape", each(axes, &WindowAxis::size)}, {"strides", each(axes, &WindowAxis::stride)}, {"pads", pads}};
}

}  // namespace lamina::onnx::exporting
