#include <lamina/operators/normalization/batch_norm_op.h>
#include <lamina/operators/normalization/channel_spec.h>

namespace lamina {
namespace {

/// For each channel, the median of three rows, which are spread so as not to fall on the corners of images.
Symbol typical_value(const TensorView& values) {
    const auto row = [&](double share) {
        return Symbol::channel(&values,
                               static_cast<Index>(share * static_cast<double>(values.rows())) * values.columns());
    };
    const auto lesser = [](const Symbol& a, const Symbol& b) { return where(a < b, a, b); };
    const auto greater = [](const Symbol& a, const Symbol& b) { return where(a < b, b, a); };
    const Symbol a = row(0.2360679);
    const Symbol b = row(0.6180339);
    return greater(lesser(a, b), lesser(greater(a, b), row(0.8541019)));
}

}  // namespace

void BatchNormOp::fields(Fields& fields) {
    fields.optional("epsilon", epsilon_, non_negative);
    fields.optional("momentum", momentum_, fraction);
}

std::vector<TensorSpec> BatchNormOp::output_specs() const {
    return {{.shape = input_shape()}, channel_spec(*this, "mean"), channel_spec(*this, "inverse_deviation")};
}

std::vector<TensorSpec> BatchNormOp::parameter_specs() const {
    return {channel_spec(*this, "weight", 1), channel_spec(*this, "bias")};
}

std::vector<TensorSpec> BatchNormOp::state_specs() const {
    return {channel_spec(*this, "running_mean"), channel_spec(*this, "running_var", 1)};
}

void BatchNormOp::measure(const Operands& x, Sweep& sweep) const {
    if (!uses_batch(x)) return;
    const auto count = static_cast<double>(x.rows);

    // Measured from a typical value, so that a large mean does not swamp the variance in a single pass. An input that
    // is not in memory comes from tensor cores, whose rounding loses about as much as measuring from zero does.
    const Symbol origin = x.first_input ? typical_value(*x.first_input) : 0;
    const Symbol offset = x.first_input ? x.input() - origin : x.input();
    const Symbol mean_offset = sum(offset) / count;
    const Symbol spread = sum(offset * offset) / count - mean_offset * mean_offset;
    const Symbol variance = where(spread < 0, 0, spread);
    const Symbol mean = origin + mean_offset;

    sweep.store_channels(x.saved[saved_mean], mean);
    sweep.store_channels(x.saved[saved_inverse_deviation], 1 / sqrt(variance + epsilon_));

    const auto track = [&](const TensorView& running, const Symbol& latest) {
        sweep.store_channels(&running, (1 - momentum_) * per_channel(running) + momentum_ * latest);
    };
    track(state(running_mean), mean);
    track(state(running_variance), variance * (count / (count - 1)));
}

Symbol BatchNormOp::centered(const Operands& x) const {
    return x.input() - per_channel(uses_batch(x) ? *x.saved[saved_mean] : state(running_mean));
}

Symbol BatchNormOp::inverse_deviation(const Operands& x) const {
    if (uses_batch(x)) return per_channel(*x.saved[saved_inverse_deviation]);
    return 1 / sqrt(per_channel(state(running_variance)) + epsilon_);
}

Symbol BatchNormOp::value(const Operands& x) const {
    return centered(x) * (inverse_deviation(x) * per_channel(parameter(weight))) + per_channel(parameter(bias));
}

void BatchNormOp::sum_gradients(const Operands& x, Sweep& sweep) const {
    sweep.store_channels(&gradient(weight), sum(x.delta * centered(x)) * inverse_deviation(x));
    sweep.store_channels(&gradient(bias), sum(x.delta));
}

Symbol BatchNormOp::input_delta(const Operands& x, size_t /*input*/) const {
    const Symbol scale = inverse_deviation(x) * per_channel(parameter(weight));
    if (!uses_batch(x)) return x.delta * scale;

    const auto count = static_cast<double>(x.rows);
    const Symbol through_mean = per_channel(gradient(bias)) / count;
    const Symbol through_variance = centered(x) * (per_channel(gradient(weight)) * inverse_deviation(x) / count);
    return (x.delta - through_mean - through_variance) * scale;
}

}  // namespace lamina
