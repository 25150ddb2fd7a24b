#include <lamina/framework/core/parallel.h>
#include <lamina/operators/pooling/pool_base.h>
#include <lamina/operators/recurrent/sequence_lengths.h>
#include <lamina/operators/recurrent/sequence_pool_map.h>
#include <lamina/operators/recurrent/sequence_pool_op.h>

namespace lamina {
namespace {

/// Calls `action(pool, sample)` with an empty pool of the right kind.
template <class Action>
void for_each_sample(const SequencePoolOp& op, const TensorView& sequences, const Action& action) {
    with_scalar_of(sequences, [&]<class T>(T) {
        parallel_for(sequences.shape[0], op.input_shape().size(), [&](Index begin, Index end) {
            for (Index sample = begin; sample < end; ++sample)
                op.is_max() ? action(SequencePool<T, true>{}, sample) : action(SequencePool<T, false>{}, sample);
        });
    });
}

template <class T>
T* sample_of(const TensorView& tensor, Index sample) {
    return static_cast<T*>(tensor.data) + sample * (tensor.size() / tensor.shape[0]);
}

/// Values and winners lie apart, so that the loop takes vectors of channels.
template <class Pool, class T>
void add_step(const T* values, int step, T* pooled, std::int32_t* winners, Index channels) {
    for (Index i = 0; i < channels; ++i) {
        Pool pool{pooled[i], winners[i]};
        pool.add_next(values[i], step);
        pooled[i] = pool.value;
        winners[i] = pool.winner;
    }
}

}  // namespace

std::optional<IntegerRange> SequencePoolOp::integers(size_t input) const { return length_range(*this, input); }

std::vector<TensorSpec> SequencePoolOp::output_specs() const {
    const Shape shape{input_shape().back()};
    return {{.shape = shape}, {.name = "steps", .shape = shape, .type = Element::Int32}};
}

void SequencePoolOp::forward_propagate(ForwardPropagation& forward, size_t layer, bool /*is_training*/) const {
    const std::span<const TensorRef> inputs = get_inputs(forward, layer);
    const TensorView& input = *inputs.front();
    const Index channels = input.columns();
    for_each_sample(*this, input, [&]<class Pool>(Pool, Index sample) {
        using T = decltype(Pool::value);
        const int length = length_of(inputs, sample);
        const T* const x = sample_of<T>(input, sample);
        T* const y = sample_of<T>(get_output(forward, layer), sample);
        auto* const steps = sample_of<std::int32_t>(get_output(forward, layer, winners), sample);

        std::fill_n(y, channels, Pool{}.value);
        std::fill_n(steps, channels, Pool{}.winner);
        for (int step = 0; step < length; ++step) add_step<Pool>(x + step * channels, step, y, steps, channels);
        for (Index i = 0; i < channels; ++i) y[i] = Pool{y[i]}.result(length);
    });
}

void SequencePoolOp::back_propagate(ForwardPropagation& forward, BackPropagation& backward, size_t layer) const {
    const TensorView& input_delta = get_input_delta(backward, layer);
    if (input_delta.empty()) return;
    const std::span<const TensorRef> inputs = get_inputs(forward, layer);
    const Index channels = input_delta.columns();
    for_each_sample(*this, input_delta, [&]<class Pool>(Pool, Index sample) {
        using T = decltype(Pool::value);
        const int length = length_of(inputs, sample);
        const T* const dy = sample_of<T>(get_output_delta(backward, layer), sample);
        const auto* const steps = sample_of<std::int32_t>(get_output(forward, layer, winners), sample);
        T* const dx = sample_of<T>(input_delta, sample);
        for (int step = 0; step < input_shape()[0]; ++step)
            for (Index i = 0; i < channels; ++i)
                dx[step * channels + i] = Pool::delta_at(step, dy[i], length, steps[i]);
    });
}

void SequencePoolOp::fields(Fields& fields) { method_field(fields, method_); }

void SequencePoolOp::configure() {
    check_sequence_inputs(input_shapes());
    require_inputs(2);
}

}  // namespace lamina
