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

struct Moments {
    Symbol mean;
    Symbol variance;
};

Symbol not_negative(const Symbol& x) { return where(x < 0, 0, x); }

Moments moments_of(const Operands& x) {
    // Measured from a typical value, so that a large mean does not swamp the variance in a single pass. An input that
    // is not in memory has the precision of tensor cores, which loses about as much as measuring from zero does.
    const auto count = static_cast<double>(x.rows);
    const Symbol origin = x.first_input ? typical_value(*x.first_input) : 0;
    const Symbol offset = x.first_input ? x.input() - origin : x.input();
    const Symbol mean_offset = sum(offset) / count;
    return {origin + mean_offset, not_negative(sum(offset * offset) / count - mean_offset * mean_offset)};
}

/// This rank's part of the rows that are measured.
double part_of_rows(const Operands& x) {
    return static_cast<double>(x.rows) / static_cast<double>(x.rows_of_all_ranks.value_or(x.rows));
}

Moments pooled(const Moments& own, const Operands& x) {
    const auto mean_of = [&](const Symbol& value) { return sum_over_ranks(part_of_rows(x) * value); };
    const auto square = [](const Symbol& value) { return value * value; };
    const Symbol mean = mean_of(own.mean);

    // Measuring from the mean takes the ranks a second meeting, for digits that 16-bit values do not have.
    if (size_of(x.input().as_tensor()->type) > 2) return {mean, mean_of(own.variance + square(own.mean - mean))};
    return {mean, not_negative(mean_of(own.variance + square(own.mean)) - square(mean))};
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
    const auto count = static_cast<double>(x.rows_of_all_ranks.value_or(x.rows));
    const auto [mean, variance] = x.rows_of_all_ranks ? pooled(moments_of(x), x) : moments_of(x);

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
    // Each rank keeps its rows' part of the whole sum. The parts add up to the gradient, and divided by the rank's own
    // rows they are the means that the input's delta needs.
    const auto total = [&](const Symbol& term) {
        return x.rows_of_all_ranks && uses_batch(x) ? part_of_rows(x) * sum_over_ranks(sum(term)) : sum(term);
    };
    sweep.store_channels(&gradient(weight), total(x.delta * centered(x)) * inverse_deviation(x));
    sweep.store_channels(&gradient(bias), total(x.delta));
}

Symbol BatchNormOp::input_delta(const Operands& x, size_t /*input*/) const {
    const Symbol scale = inverse_deviation(x) * per_channel(parameter(weight));
    if (!uses_batch(x)) return x.delta * scale;

    // On the GPU, each thread would divide for each of its channels.
    const double share = 1 / static_cast<double>(x.rows);
    const Symbol through_mean = per_channel(gradient(bias)) * share;
    const Symbol through_variance = centered(x) * (per_channel(gradient(weight)) * inverse_deviation(x) * share);
    return (x.delta - through_mean - through_variance) * scale;
}

}  // namespace lamina
