#include <lamina/framework/core/fail.h>
#include <lamina/operators/activation/sloped_ops.h>

namespace lamina {
namespace {

/// `values`, times `slope` wherever `side` is not positive.
Symbol leaking(const Symbol& side, const Symbol& values, const Symbol& slope) {
    return where(side > 0, values, slope * values);
}

void require_one_for_each_channel(const Shape& slopes, const Shape& input) {
    if (slopes.size() != input.back())
        fail("slopes shaped {} do not suit an input shaped {}", to_string(slopes), to_string(input));
}

}  // namespace

Symbol LeakyOp::value(const Operands& x) const { return leaking(x.input(), x.input(), slope_); }

// Unless the slope is negative, the output has the input's sign, and so the input need not be kept.
Symbol LeakyOp::input_delta(const Operands& x, size_t /*input*/) const {
    return leaking(slope_ >= 0 ? x.output : x.input(), x.delta, slope_);
}

void PReluOp::fields(Fields& fields) {
    fields.required("slopes", slopes_, positive_count);
    fields.optional("initial", initial_);
}

void PReluOp::configure() {
    require_inputs(1);
    require_one_for_each_channel(slopes_, input_shape());
}

std::vector<TensorSpec> PReluOp::parameter_specs() const {
    return {{"weight", slopes_, Element::Wide, Initializer::constant(initial_)}};
}

Symbol PReluOp::value(const Operands& x) const { return leaking(x.input(), x.input(), per_channel(parameter(0))); }

Symbol PReluOp::input_delta(const Operands& x, size_t /*input*/) const {
    return leaking(x.input(), x.delta, per_channel(parameter(0)));
}

void PReluOp::sum_gradients(const Operands& x, Sweep& sweep) const {
    sweep.store_channels(&gradient(0), sum(where(x.input() > 0, 0, x.delta * x.input())));
}

void ThresholdOp::configure() {
    require_inputs(1);
    require_one_for_each_channel(slopes_, input_shape());
}

std::vector<TensorSpec> ThresholdOp::parameter_specs() const {
    return {{"below", slopes_, Element::Wide, {.center = 0.105, .radius = 0.095}},
            {"above", slopes_, Element::Wide, {.center = 1, .radius = 0.1}}};
}

std::vector<TensorSpec> ThresholdOp::state_specs() const {
    return {{"threshold", slopes_, Element::Wide, {.radius = 0.3}}};
}

Symbol ThresholdOp::slope(const Operands& x) const {
    return where(is_above(x), per_channel(parameter(above)), per_channel(parameter(below)));
}

void ThresholdOp::sum_gradients(const Operands& x, Sweep& sweep) const {
    const Symbol pull = x.delta * x.input();
    sweep.store_channels(&gradient(below), sum(where(is_above(x), 0, pull)));
    sweep.store_channels(&gradient(above), sum(where(is_above(x), pull, 0)));
}

}  // namespace lamina
