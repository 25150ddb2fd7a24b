#include <lamina/framework/core/fail.h>
#include <lamina/operators/pooling/pool_op.h>

namespace lamina {

void PoolOp::set(Index input_h, Index input_w, Index input_c, Index pool_h, Index pool_w, Index row_stride,
                 Index column_stride, Index padding_h, Index padding_w, Method method) {
    method_ = method;
    window_ = {.size = {pool_h, pool_w}, .stride = {row_stride, column_stride}, .padding = {padding_h, padding_w}};
    set_input_shapes({{input_h, input_w, input_c}});
}

void PoolOp::fields(Fields& fields) {
    method_field(fields);
    window_.fields(fields);
    fields.optional("count_padding", count_padding_);
}

void PoolOp::configure() {
    require_inputs(1);
    geometry_ = window_.over(input_shape());
    for (const WindowAxis& axis : {geometry_.rows, geometry_.columns}) {
        if (axis.dilation != 1) fail("pooling takes no dilation");
        if (const int padding = std::max(axis.before, axis.after); padding > axis.size / 2)
            fail("a padding of {} is more than half the window of {}", padding, axis.size);
    }
    if (geometry_.taps() > max_elements) fail("the window is over the limit of {} elements", max_elements);
}

std::vector<TensorSpec> PoolOp::output_specs() const {
    const Shape shape{geometry_.rows.output, geometry_.columns.output, input_shape().back()};
    if (method_ == Method::Average) return {{.shape = shape}};
    return {{.shape = shape},
            {.name = "winners", .shape = shape, .type = geometry_.taps() <= 256 ? Element::UInt8 : Element::Int32}};
}

void GlobalPoolOp::configure() {
    require_inputs(1);
    const Shape& shape = input_shape();
    if (shape.rank() < 2) fail("needs an input with positions and channels, but is given {}", to_string(shape));
    const Shape image{shape[0], shape.without_first().without_last().size(), shape.back()};
    set_geometry(Window{.size = {image[0], image[1]}}.over(image));
}

std::vector<TensorSpec> GlobalPoolOp::output_specs() const {
    std::vector<TensorSpec> specs = PoolOp::output_specs();
    for (TensorSpec& spec : specs) spec.shape = {spec.shape.back()};
    return specs;
}

}  // namespace lamina
