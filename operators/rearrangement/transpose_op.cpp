#include <lamina/operators/rearrangement/transpose_op.h>

namespace lamina {

using strided::Formula;
using strided::Operand;

void TransposeOp::configure() {
    require_inputs(1);
    const std::vector<size_t> axes(axes_.sizes.begin(), axes_.sizes.end());
    result_shape_ = Operand(nullptr, input_shape()).permuted(axes).shape;

    order_.assign(axes.size() + 1, 0);
    inverse_ = order_;
    for (size_t axis = 0; axis < axes.size(); ++axis) {
        order_[axis + 1] = axes[axis] + 1;
        inverse_[axes[axis] + 1] = axis + 1;
    }
}

strided::Loop TransposeOp::forward_loop(std::span<const TensorRef> inputs, TensorRef output) const {
    return {Formula::Copy, output, {Operand(inputs.front()).permuted(order_)}};
}

strided::Loop TransposeOp::backward_loop(std::span<const TensorRef> /*inputs*/, TensorRef delta, size_t /*input*/,
                                         TensorRef input_delta) const {
    return {Formula::Copy, input_delta, {Operand(delta).permuted(inverse_)}};
}

}  // namespace lamina
