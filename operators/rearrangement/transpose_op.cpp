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

strided::Loop TransposeOp::forward_loop(Tensors inputs, TensorRef output) const {
    return {Formula::Copy, output, {Operand(inputs.front()).permuted(order_)}};
}

void TransposeOp::backward_loops(Tensors /*inputs*/, TensorRef delta, Tensors input_deltas, const Visit& visit) const {
    if (input_deltas[0]) visit({Formula::Copy, input_deltas[0], {Operand(delta).permuted(inverse_)}});
}

}  // namespace lamina
