#include <lamina/framework/core/parallel.h>
#include <lamina/framework/tensor/random_fill.h>
#include <lamina/operators/transformer/embedding_op.h>

#include <algorithm>

namespace lamina {

Tensor normal_rows(const Shape& shape, std::uint64_t seed, double deviation) {
    Tensor values = Tensor::uninitialized(shape);
    fill_normal(values, seed, 0, deviation);
    return values;
}

void EmbeddingOp::fields(Fields& fields) {
    fields.required("vocabulary", vocabulary_, positive_count);
    fields.required("features", features_, positive_count);
    fields.optional("deviation", deviation_, non_negative);
}

std::vector<TensorSpec> EmbeddingOp::output_specs() const {
    std::vector<Index> extents(input_shape().begin(), input_shape().end());
    extents.push_back(features_);
    return {{.shape = Shape(extents)}, {"lengths", {1}, Element::Int32}};
}

void EmbeddingOp::set_parameters_random(std::uint64_t seed) {
    set_parameter(0, normal_rows({vocabulary_, features_}, seed, deviation_));
}

void EmbeddingOp::forward_propagate(ForwardPropagation& forward, size_t layer, bool /*is_training*/) const {
    const TensorView& input = get_input(forward, layer);
    const std::span ids = input.values<std::int32_t>();
    with_scalar_of(parameter(0), [&]<class T>(T) {
        const T* weight = parameter(0).values<T>().data();
        T* rows = get_output(forward, layer).values<T>().data();
        parallel_for(input.size(), features_, [&](Index begin, Index end) {
            for (Index i = begin; i < end; ++i)
                if (ids[i] >= 0 && ids[i] < vocabulary_)
                    std::copy_n(weight + ids[i] * features_, features_, rows + i * features_);
                else
                    std::fill_n(rows + i * features_, features_,
                                ids[i] == padding_id ? 0 : std::numeric_limits<T>::quiet_NaN());
        });
    });

    const std::span lengths = get_output(forward, layer, 1).values<std::int32_t>();
    const Index positions = input.size() / input.shape[0];
    for (Index sample = 0; sample < input.shape[0]; ++sample) {
        Index length = positions;
        while (length > 0 && ids[sample * positions + length - 1] == padding_id) --length;
        lengths[sample] = static_cast<std::int32_t>(length);
    }
}

// Each thread has some of the columns, so that the sums keep their order.
void EmbeddingOp::back_propagate(ForwardPropagation& forward, BackPropagation& backward, size_t layer) const {
    if (is_frozen()) return;
    const std::span ids = get_input(forward, layer).values<std::int32_t>();
    with_scalar_of(gradient(0), [&]<class T>(T) {
        T* sums = gradient(0).values<T>().data();
        const T* deltas = get_output_delta(backward, layer).values<T>().data();
        parallel_for(features_, vocabulary_ + std::ssize(ids), [&](Index begin, Index end) {
            for (Index id = 0; id < vocabulary_; ++id) std::fill_n(sums + id * features_ + begin, end - begin, T{});
            for (Index i = 0; i < std::ssize(ids); ++i)
                if (const Index id = ids[i]; id >= 0 && id < vocabulary_)
                    for (Index c = begin; c < end; ++c) sums[id * features_ + c] += deltas[i * features_ + c];
        });
    });
}

}  // namespace lamina
