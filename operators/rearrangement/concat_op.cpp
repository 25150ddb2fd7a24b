#include <lamina/framework/core/fail.h>
#include <lamina/framework/core/parallel.h>
#include <lamina/framework/tensor/eigen.h>
#include <lamina/operators/rearrangement/concat_op.h>

namespace lamina {
namespace {

void copy_columns(const TensorView& source, Index from, const TensorView& destination, Index to, Index count) {
    with_scalar_of(source, [&]<class T>(T) {
        const MatrixMap<T> in = as_matrix<T>(source);
        MatrixMap<T> out = as_matrix<T>(destination);
        parallel_for(in.rows(), count, [&](Index begin, Index end) {
            out.block(begin, to, end - begin, count) = in.block(begin, from, end - begin, count);
        });
    });
}

}  // namespace

void ConcatOp::configure() {
    if (input_shapes().size() < 2) fail("joins two or more inputs; name them in 'from'");
    for (const Shape& shape : input_shapes())
        if (shape.without_last() != input_shape().without_last())
            fail("cannot join inputs shaped {} and {}: only the last axis may differ", to_string(input_shape()),
                 to_string(shape));
}

Index ConcatOp::first_channel(size_t input) const {
    Index channel = 0;
    for (size_t i = 0; i < input; ++i) channel += input_shapes()[i].back();
    return channel;
}

std::vector<TensorSpec> ConcatOp::output_specs() const {
    return {{.shape = input_shape().with_last(first_channel(input_shapes().size()))}};
}

void ConcatOp::forward_propagate(ForwardPropagation& forward, size_t layer, bool /*is_training*/) const {
    for (size_t i = 0; i < input_shapes().size(); ++i) {
        const TensorView& input = get_input(forward, layer, i);
        copy_columns(input, 0, get_output(forward, layer), first_channel(i), input.columns());
    }
}

void ConcatOp::back_propagate(ForwardPropagation& /*forward*/, BackPropagation& backward, size_t layer) const {
    for (size_t i = 0; i < input_shapes().size(); ++i)
        if (const TensorView& input_delta = get_input_delta(backward, layer, i); !input_delta.empty())
            copy_columns(get_output_delta(backward, layer), first_channel(i), input_delta, 0, input_delta.columns());
}

}  // namespace lamina
