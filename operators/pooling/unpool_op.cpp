#include <lamina/framework/core/fail.h>
#include <lamina/operators/pooling/unpool_op.h>

namespace lamina {

void UnpoolOp::fields(Fields& fields) {
    method_field(fields, mutable_rule().method);
    window_.fields(fields);
    fields.optional("count_padding", mutable_rule().count_padding);
    fields.optional("size", size_, positive_count);
}

void UnpoolOp::configure() {
    if (!rule().is_max())
        require_inputs(1);
    else if (input_shapes().size() != 2)
        fail(R"(reversing a maximum needs its winners; give "from": ["VALUES", "POOLING:winners"])");
    else if (input_shapes()[1] != input_shape())
        fail("the values are shaped {}, but the winners {}", to_string(input_shape()), to_string(input_shapes()[1]));
    set_geometry(window_.giving(input_shape(), size_));
}

// Winners are positions within a window, and so mean something else under another.
void UnpoolOp::check_producer(size_t input, const Operator& producer) const {
    if (input == 0) return;
    const auto* pooling = dynamic_cast<const PoolBase*>(&producer);
    const auto agrees = [&](WindowAxis WindowGeometry::* axis) {
        const WindowAxis& ours = geometry().*axis;
        const WindowAxis& theirs = pooling->geometry().*axis;
        return !theirs.adaptive && ours.size == theirs.size && ours.stride == theirs.stride &&
               ours.before == theirs.before;
    };
    if (!pooling || !agrees(&WindowGeometry::planes) || !agrees(&WindowGeometry::rows) ||
        !agrees(&WindowGeometry::columns))
        fail("the winners must come from a pooling with the same window, stride and padding");
}

std::vector<TensorSpec> UnpoolOp::output_specs() const {
    return {{.shape = shape_of(geometry(), &WindowAxis::input, input_shape().back())}};
}

TensorRef UnpoolOp::winners(const ForwardPropagation& forward, size_t layer) const {
    return rule().is_max() ? &get_input(forward, layer, 1) : nullptr;
}

void UnpoolOp::forward_propagate(ForwardPropagation& forward, size_t layer, bool /*is_training*/) const {
    spread(get_output(forward, layer), get_input(forward, layer), winners(forward, layer));
}

void UnpoolOp::back_propagate(ForwardPropagation& forward, BackPropagation& backward, size_t layer) const {
    if (const TensorView& input_delta = get_input_delta(backward, layer); !input_delta.empty())
        reduce(get_output_delta(backward, layer), input_delta, winners(forward, layer));
}

}  // namespace lamina
