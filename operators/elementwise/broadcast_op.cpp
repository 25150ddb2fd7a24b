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

strided::Loop BroadcastOp::forward_loop(std::span<const TensorRef> inputs, TensorRef output) const {
    return {formula_, output, {aligned(inputs[0]), aligned(inputs[1])}};
}

strided::Loop BroadcastOp::backward_loop(std::span<const TensorRef> inputs, TensorRef delta, size_t input,
                                         TensorRef input_delta) const {
    const Fold fold = input_delta->size() == delta->size() ? Fold::None : Fold::Sum;
    const strided::Operand result = aligned(input_delta);
    if (adds()) return {Formula::Copy, result, {delta}, {}, fold};

    const strided::Operand other = aligned(inputs[1 - input]);
    if (formula_ == Formula::Multiply) return {Formula::Multiply, result, {delta, other}, {}, fold};

    // The smaller of two numbers is the one whose negative is larger.
    const double sign = formula_ == Formula::Max ? 1 : -1;
    return {
        Formula::WinnersShare, result, {aligned(inputs[input]), other, delta}, {.alpha1 = sign, .alpha2 = sign}, fold};
}

}  // namespace lamina
