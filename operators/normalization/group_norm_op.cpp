#include <lamina/framework/core/fail.h>
#include <lamina/framework/core/parallel.h>
#include <lamina/operators/normalization/channel_spec.h>
#include <lamina/operators/normalization/group_norm_op.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace lamina {
namespace {

/// Neighbouring groups of one sample: a thread's piece of work, which its second pass finds in the cache.
struct Strip {
    const GroupNormOp& op;
    Index sample;
    Index first_channel;
    Index end_channel;

    /// Calls `action(i, c, k)` for each element: its index, its channel, and its index in a [samples, channels] tensor.
    template <class Action>
    void for_each_element(const Action action) const {
        const Index channels = op.channels();
        const Index rows = op.rows();
        const Index first = first_channel;
        const Index end = end_channel;
        const Index base = sample * channels;
        for (Index row = base * rows; row < (base + channels) * rows; row += channels) {
#pragma omp simd
            for (Index c = first; c < end; ++c) action(row + c, c, base + c);
        }
    }

    /// Calls `action(begin, end)` with each group's indices in a [samples, channels] tensor.
    template <class Action>
    void for_each_group(const Action& action) const {
        const Index width = op.group_width();
        const Index base = sample * op.channels();
        for (Index k = base + first_channel; k < base + end_channel; k += width) action(k, k + width);
    }
};

template <class Action>
void for_each_strip(const GroupNormOp& op, Index samples, const Action& action) {
    const Index groups = op.groups();
    const Index width = op.group_width();
    parallel_for(samples * groups, op.rows() * width, [&](Index begin, Index end) {
        for (Index sample = begin / groups; sample * groups < end; ++sample)
            action(Strip{op, sample, std::max(begin - sample * groups, Index{0}) * width,
                         std::min(end - sample * groups, groups) * width});
    });
}

/// Zeros in memory that the calling thread keeps, so that only its first step allocates.
double* zeroed_sums(Index count) {
    thread_local std::vector<double> sums;
    sums.assign(count, 0);
    return sums.data();
}

template <class T>
T* data(const TensorView& tensor) {
    return tensor.empty() ? nullptr : tensor.values<T>().data();
}

/// What both passes use.
template <class T>
struct Pass {
    Pass(const GroupNormOp& op, const TensorView& weight, const ForwardPropagation& forward, size_t layer)
        : op(op),
          samples(op.get_input(forward, layer).shape[0]),
          x(data<T>(op.get_input(forward, layer))),
          weight(data<T>(weight)),
          mean(data<T>(op.get_output(forward, layer, GroupNormOp::saved_mean))),
          inverse_deviation(data<T>(op.get_output(forward, layer, GroupNormOp::saved_inverse_deviation))) {}

    [[nodiscard]] T normalized(Index i, Index k) const { return (x[i] - mean[k]) * inverse_deviation[k]; }
    [[nodiscard]] T gain(Index c) const { return weight ? weight[c] : 1; }
    [[nodiscard]] double group_size() const { return static_cast<double>(op.rows() * op.group_width()); }

    void forward(const T* bias, T* y) const {
        const Index count = samples * op.channels();
        double* const offsets = zeroed_sums(2 * count);
        double* const squares = offsets + count;

        for_each_strip(op, samples, [&](const Strip& strip) {
            // Measured from the group's first value, so that a large mean does not swamp the variance.
            const Index to_first_row = strip.sample * op.channels() * (op.rows() - 1);
            strip.for_each_group(
                [&](Index begin, Index end) { std::fill(mean + begin, mean + end, x[to_first_row + begin]); });
            strip.for_each_element([=, *this](Index i, Index /*c*/, Index k) {
                const double offset = double{x[i]} - mean[k];
                offsets[k] += offset;
                squares[k] += offset * offset;
            });
            strip.for_each_group([&](Index begin, Index end) {
                const double offset = std::reduce(offsets + begin, offsets + end) / group_size();
                const double variance = std::reduce(squares + begin, squares + end) / group_size() - offset * offset;
                std::fill(mean + begin, mean + end, static_cast<T>(mean[begin] + offset));
                std::fill(inverse_deviation + begin, inverse_deviation + end,
                          static_cast<T>(1 / std::sqrt(std::max(variance, 0.0) + op.epsilon())));
            });
            strip.for_each_element([=, *this](Index i, Index c, Index k) {
                y[i] = bias ? normalized(i, k) * weight[c] + bias[c] : normalized(i, k);
            });
        });
    }

    /// `dx` may be null.
    void backward(const T* dy, T* dx) const {
        const Index channels = op.channels();
        const Index count = samples * channels;
        double* const deltas = zeroed_sums(4 * count);
        double* const products = deltas + count;
        double* const through_mean = products + count;
        double* const through_variance = through_mean + count;

        for_each_strip(op, samples, [&](const Strip& strip) {
            strip.for_each_element([=, *this](Index i, Index /*c*/, Index k) {
                deltas[k] += dy[i];
                products[k] += dy[i] * normalized(i, k);
            });
            if (!dx) return;
            strip.for_each_group([&](Index begin, Index end) {
                const auto average = [&](const double* sums) {
                    double total = 0;
                    for (Index k = begin; k < end; ++k) total += sums[k] * gain(k % channels);
                    return total / group_size();
                };
                std::fill(through_mean + begin, through_mean + end, average(deltas));
                std::fill(through_variance + begin, through_variance + end, average(products));
            });
            strip.for_each_element([=, *this](Index i, Index c, Index k) {
                const T shared = static_cast<T>(through_mean[k] + normalized(i, k) * through_variance[k]);
                dx[i] = (dy[i] * gain(c) - shared) * inverse_deviation[k];
            });
        });

        if (!weight) return;
        for (Index k = count - 1; k >= channels; --k) {
            deltas[k - channels] += deltas[k];
            products[k - channels] += products[k];
        }
        std::copy_n(deltas, channels, data<T>(op.gradient(GroupNormOp::bias)));
        std::copy_n(products, channels, data<T>(op.gradient(GroupNormOp::weight)));
    }

    const GroupNormOp& op;
    Index samples;
    const T* x;
    const T* weight;  // Null unless the operator is affine.
    T* mean;
    T* inverse_deviation;
};

}  // namespace

void GroupNormOp::fields(Fields& fields) {
    fields.required("groups", groups_, positive_count);
    fields.optional("epsilon", epsilon_, non_negative);
    fields.optional("affine", affine_);
}

void GroupNormOp::configure() {
    require_inputs(1);
    if (groups_ < 1 || channels() % groups_ != 0)
        fail("the input's {} channels do not divide into {} groups", channels(), groups_);
}

std::vector<TensorSpec> GroupNormOp::output_specs() const {
    const auto statistic = [&](const char* name) { return channel_spec(*this, name, 0, /*per_sample=*/true); };
    return {{.shape = input_shape()}, statistic("mean"), statistic("inverse_deviation")};
}

std::vector<TensorSpec> GroupNormOp::parameter_specs() const {
    if (!affine_) return {};
    return {channel_spec(*this, "weight", 1), channel_spec(*this, "bias")};
}

void GroupNormOp::forward_propagate(ForwardPropagation& forward, size_t layer, bool /*is_training*/) const {
    const TensorView& output = get_output(forward, layer);
    with_scalar_of(output, [&]<class T>(T) {
        Pass<T>(*this, affine_ ? parameter(weight) : TensorView{}, forward, layer)
            .forward(affine_ ? data<T>(parameter(bias)) : nullptr, data<T>(output));
    });
}

void GroupNormOp::back_propagate(ForwardPropagation& forward, BackPropagation& backward, size_t layer) const {
    const TensorView& delta = get_output_delta(backward, layer);
    with_scalar_of(delta, [&]<class T>(T) {
        Pass<T>(*this, affine_ ? parameter(weight) : TensorView{}, forward, layer)
            .backward(data<T>(delta), data<T>(get_input_delta(backward, layer)));
    });
}

}  // namespace lamina
