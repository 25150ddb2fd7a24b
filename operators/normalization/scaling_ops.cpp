#include <lamina/framework/core/fail.h>
#include <lamina/operators/normalization/scaling_ops.h>

namespace lamina {

void FixedPairOperator::fields(Fields& fields) {
    for (Setting& setting : settings_) fields.required(setting.name, setting.values);
}

void FixedPairOperator::configure() {
    require_inputs(1);
    for (const auto& [name, values] : settings_)
        if (values.size() != 1 && std::ssize(values) != input_shape().back())
            fail("'{}' has {} numbers; give one, or one for each of the {} channels", name, values.size(),
                 input_shape().back());
}

std::vector<TensorSpec> FixedPairOperator::state_specs() const {
    const Shape channels{input_shape().back()};
    return {{settings_[0].name, channels, Element::Wide}, {settings_[1].name, channels, Element::Wide}};
}

void FixedPairOperator::set_parameters_random(std::uint64_t /*seed*/) {
    std::vector<double> values(input_shape().back());
    for (size_t position = 0; position < settings_.size(); ++position) {
        for (Index channel = 0; channel < std::ssize(values); ++channel) values[channel] = setting(position, channel);
        copy(TensorView::of(values.data(), {std::ssize(values)}), state(position));
    }
}

void ScalingOp::configure() {
    FixedPairOperator::configure();
    for (Index channel = 0; channel < input_shape().back() && !inverse_; ++channel)
        if (static_cast<float>(setting(1, channel)) == 0)
            fail("the scale of channel {} is 0; use 1 for a constant feature", channel);
}

Symbol ScalingOp::value(const Operands& x) const {
    const Symbol offset = per_channel(state(0));
    return inverse_ ? x.input() * factor() + offset : (x.input() - offset) * factor();
}

void BoundingOp::configure() {
    FixedPairOperator::configure();
    for (Index channel = 0; channel < input_shape().back(); ++channel)
        if (setting(0, channel) > setting(1, channel))
            fail("the lower bound of channel {}, {}, is above the upper, {}", channel, setting(0, channel),
                 setting(1, channel));
}

Symbol BoundingOp::value(const Operands& x) const {
    const Symbol lower = per_channel(state(0));
    const Symbol upper = per_channel(state(1));
    const Symbol raised = where(x.input() < lower, lower, x.input());
    return where(raised > upper, upper, raised);
}

Symbol BoundingOp::input_delta(const Operands& x, size_t /*input*/) const {
    return where(x.input() >= per_channel(state(0)), where(x.input() <= per_channel(state(1)), x.delta, 0), 0);
}

}  // namespace lamina
