#include <lamina/operators/linear/convolution_op.h>
#include <lamina/operators/linear/matmul_op.h>
#include <lamina/operators/linear/product_op.h>
#include <lamina/serialization/onnx/export/axis_taps.h>
#include <lamina/serialization/onnx/export/exporters.h>

namespace lamina::onnx::exporting {
namespace {

GraphBuilder::Inputs operands(const Site& site, const std::string& x, const std::string& weight) {
    if (!site.bias) return {x, weight};
    return {x, weight, site.graph.parameter(*site.bias, 0)};
}

Exported export_product(const ProductOp& op, const Site& site) {
    GraphBuilder& graph = site.graph;
    const Exported& x = site.input();
    const size_t rank = x.shape.rank();
    if (rank == 1)
        return {graph.add("Gemm", operands(site, x.name, graph.parameter(op, 0)), {{"transB", 1}}), op.output_shape()};

    const TensorView& weight = parameter_of(op, 0);
    const std::string name = op.parameter_specs().front().name;
    if (rank <= 4 && x.order == channels_first(rank)) {
        Integers extents{weight.shape[0], weight.shape[1]};
        extents.resize(rank + 1, 1);
        const std::string filters = graph.weight(borrowed(weight.reshaped(Shape(extents))), name);
        return {graph.add("Conv", operands(site, x.name, filters)), op.output_shape(), x.order};
    }

    const std::string matrix = graph.holds(weight)
                                   ? graph.add("Transpose", {graph.parameter(op, 0)}, {{"perm", Integers{1, 0}}})
                                   : graph.weight(permuted(weight, AxisOrder{1, 0}), name + ".transposed");
    const std::string y = graph.add("MatMul", {graph.with_channels_last(x).name, matrix});
    return {site.bias ? graph.add("Add", {y, graph.parameter(*site.bias, 0)}) : y, op.output_shape()};
}

Exported export_matmul(const MatmulOp& op, const Site& site) {
    GraphBuilder& graph = site.graph;
    return {graph.add("MatMul",
                      {graph.with_channels_last(site.inputs[0]).name, graph.with_channels_last(site.inputs[1]).name}),
            op.output_shape()};
}

Exported export_convolution(const ConvolutionOp& op, const Site& site) {
    const Exported x = site.graph.with_channels_first(site.input());
    const std::vector<WindowAxis> axes = axes_of(op.geometry());
    GraphBuilder::Attributes attributes = window_attributes(axes);
    attributes["dilations"] = each(axes, &WindowAxis::dilation);
    attributes["group"] = op.groups();
    if (op.is_transposed()) {
        Integers extra;
        for (const WindowAxis& axis : axes)
            extra.push_back(axis.input + axis.after - (axis.start(axis.output - 1) + axis.span()));
        attributes["output_padding"] = extra;
    }
    return {site.graph.add(op.is_transposed() ? "ConvTranspose" : "Conv",
                           operands(site, x.name, site.graph.parameter(op, 0)), attributes),
            op.output_shape(), x.order};
}

}  // namespace

void add_linear_exporters(Exporters& exporters) {
    exporters.add<ProductOp>(export_product);
    exporters.add<MatmulOp>(export_matmul);
    exporters.add<ConvolutionOp>(export_convolution);
    exporters.add<TransposedConvolutionOp>(export_convolution);
}

}  // namespace lamina::onnx::exporting
