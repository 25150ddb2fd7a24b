#include <lamina/framework/core/fail.h>
#include <lamina/operators/elementwise/broadcast_op.h>

namespace lamina {

using strided::Fold;
using strided::Formula;

std::string_view BroadcastOp::type() const {
    if (adds()) return "add";
    if (formula_ == Formula::Multiply) return "multiply";
    return formula_ == Formula::Min ? "minimum" : "maximum";
}

void BroadcastOp::configure() {
    require_inputs(2);
    const Shape& a = input_shapes()[0];
    const Shape& b = input_shapes()[1];
    const std::string_view verb = formula_ < Formula::Min ? type() : "compare";
    within(fmt::format("cannot {} inputs shaped {} and {}", verb, to_string(a), to_string(b)),
           [&] { common_shape_ = strided::broadcast(a, b); });
}

strided::Operand BroadcastOp::aligned(TensorRef tensor) const {
    Shape sample = tensor->shape.without_first();
    while (sample.rank() < common_shape_.rank()) sample = sample.batched(1);
    return {tensor, sample.batched(tensor->shape[0])};
}

bool BroadcastOp::passes_delta(size_t input) const { return adds() && input_shapes()[input] == common_shape_; }

strided::Loop BroadcastOp::forward_loop(Tensors inputs, TensorRef output) const {
    return {formula_, output, {aligned(inputs[0]), aligned(inputs[1])}};
}

strided::Loop BroadcastOp::delta_loop(Tensors inputs, TensorRef delta, size_t input, TensorRef input_delta) const {
    const Fold fold = input_delta->size() == delta->size() ? Fold::None : Fold::Sum;
    const strided::Operand result = aligned(input_delta);
    if (adds()) return {Formula::Copy, result, {delta}, {}, fold};

    // The smaller of two numbers is the one whose negative is larger.
    const double sign = formula_ == Formula::Min ? -1 : 1;
    return {formula_ == Formula::Multiply ? Formula::FactorsShare : Formula::WinnersShare,
            result,
            {aligned(inputs[input]), aligned(inputs[1 - input]), delta},
            {.alpha1 = sign, .alpha2 = sign},
            fold};
}

void BroadcastOp::backward_loops(Tensors inputs, TensorRef delta, Tensors input_deltas, const Visit& visit) const {
    const size_t smaller = inputs[0]->size() < inputs[1]->size() ? 0 : 1;
    const TensorRef mirror = input_deltas[1 - smaller];
    if (!adds() && input_deltas[smaller] && mirror && mirror->size() == delta->size() && mirror->type == delta->type) {
        strided::Loop both = delta_loop(inputs, delta, smaller, input_deltas[smaller]);
        both.mirror_into(mirror);
        visit(both);
        return;
    }
    for (size_t i = 0; i < inputs.size(); ++i)
        if (input_deltas[i]) visit(delta_loop(inputs, delta, i, input_deltas[i]));
}

}  // namespace lamina
