#include <lamina/framework/core/fail.h>
#include <lamina/operators/pooling/pool_op.h>

namespace lamina {

void PoolOp::set(Index input_h, Index input_w, Index input_c, Index pool_h, Index pool_w, Index row_stride,
                 Index column_stride, Index padding_h, Index padding_w, Method method) {
    mutable_rule().method = method;
    window_ = {.size = {pool_h, pool_w}, .stride = {row_stride, column_stride}, .padding = {padding_h, padding_w}};
    set_input_shapes({{input_h, input_w, input_c}});
}

void PoolOp::fields(Fields& fields) {
    method_field(fields, mutable_rule().method);
    window_.fields(fields);
    fields.optional("count_padding", mutable_rule().count_padding);
    nan_field(fields, mutable_rule().nan);
}

void PoolOp::configure() {
    require_inputs(1);
    set_geometry(window_.over(input_shape()));
}

std::string_view PoolOp::causal_setting() const {
    return looks_ahead(geometry()) ? R"(a "window" of 2 and a "padding" of [[1, 0]])" : "";
}

std::vector<TensorSpec> PoolOp::output_specs() const {
    const Shape shape = shape_of(geometry(), &WindowAxis::output, input_shape().back());
    if (!rule().is_max()) return {{.shape = shape}};
    return {{.shape = shape}, {.name = "winners", .shape = shape, .type = winner_type()}};
}

TensorRef PoolOp::winners(const ForwardPropagation& forward, size_t layer) const {
    return rule().is_max() ? &get_output(forward, layer, 1) : nullptr;
}

void PoolOp::forward_propagate(ForwardPropagation& forward, size_t layer, bool /*is_training*/) const {
    reduce(get_input(forward, layer), get_output(forward, layer), winners(forward, layer));
}

void PoolOp::back_propagate(ForwardPropagation& forward, BackPropagation& backward, size_t layer) const {
    if (const TensorView& input_delta = get_input_delta(backward, layer); !input_delta.empty())
        spread(input_delta, get_output_delta(backward, layer), winners(forward, layer));
}

void AdaptivePoolOp::fields(Fields& fields) {
    method_field(fields, mutable_rule().method);
    fields.required("size", size_, positive_count);
    fields.optional("rank", rank_, positive_count);
    nan_field(fields, mutable_rule().nan);
}

void AdaptivePoolOp::configure() {
    require_inputs(1);
    set_geometry(adaptive_windows(input_shape(), rank_, size_));
}

void GlobalPoolOp::fields(Fields& fields) {
    method_field(fields, mutable_rule().method);
    nan_field(fields, mutable_rule().nan);
}

void GlobalPoolOp::configure() {
    require_inputs(1);
    const Shape& shape = input_shape();
    if (shape.rank() < 2) fail("needs an input with positions and channels, but is given {}", to_string(shape));
    const Shape image{shape[0], shape.without_first().without_last().size(), shape.back()};
    set_geometry(adaptive_windows(image, 2, 1));
}

std::vector<TensorSpec> GlobalPoolOp::output_specs() const {
    std::vector<TensorSpec> specs = PoolOp::output_specs();
    for (TensorSpec& spec : specs) spec.shape = {spec.shape.back()};
    return specs;
}

}  // namespace lamina
