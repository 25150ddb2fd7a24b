#pragma once

#include <lamina/operators/window/window_map.h>
#include <lamina/serialization/onnx/export/builder.h>

namespace lamina::onnx::exporting {

/// A linear map along one axis that ONNX has no operator for: the inputs that each output adds up.
struct AxisTap {
    Index position;
    double weight = 1;
};
using AxisTaps = std::vector<std::vector<AxisTap>>;

/// Along that axis of a sample. An output without taps is zero.
Exported sum_of_taps(GraphBuilder& graph, const Exported& x, size_t axis, const AxisTaps& taps);

/// Every output must have taps. Their weights are ignored.
Exported max_of_taps(GraphBuilder& graph, const Exported& x, size_t axis, const AxisTaps& taps);

/// Those that the geometry's tensors have.
std::vector<WindowAxis> axes_of(const WindowGeometry& geometry);

/// "kernel_shape", "strides" and "pads".
GraphBuilder::Attributes window_attributes(const std::vector<WindowAxis>& axes);

/// One size of each axis.
Integers each(const std::vector<WindowAxis>& axes, int WindowAxis::* size);

}  // namespace lamina::onnx::exporting
