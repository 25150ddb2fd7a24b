#include <lamina/framework/core/parallel.h>
#include <lamina/framework/tensor/eigen.h>
#include <lamina/operators/normalization/layer_norm_op.h>

namespace lamina {

void LayerNormOp::fields(Fields& fields) {
    fields.required("epsilon", epsilon_, non_negative);
    fields.required("centred", is_centred_);
    fields.required("bias", has_bias_);
}

std::vector<TensorSpec> LayerNormOp::output_specs() const {
    return {{.shape = input_shape()}, {"statistics", input_shape().with_last(2), Element::Wide}};
}

std::vector<TensorSpec> LayerNormOp::parameter_specs() const {
    std::vector<TensorSpec> specs{{"weight", {input_shape().back()}, Element::Wide, Initializer::constant(1)}};
    if (has_bias_) specs.push_back({"bias", {input_shape().back()}, Element::Wide});
    return specs;
}

void LayerNormOp::forward_propagate(ForwardPropagation& forward, size_t layer, bool /*is_training*/) const {
    with_scalar_of(parameter(0), [&]<class T>(T) {
        const auto x = as_matrix<T>(get_input(forward, layer));
        auto y = as_matrix<T>(get_output(forward, layer));
        auto statistics = as_matrix<T>(get_output(forward, layer, 1));
        const auto weight = as_array<T>(parameter(0));
        const auto bias = as_array<T>(parameter(has_bias_ ? 1 : 0));
        parallel_for(x.rows(), 2 * x.cols(), [&](Index begin, Index end) {
            for (Index i = begin; i < end; ++i) {
                const T mean = statistics(i, 0) = is_centred_ ? x.row(i).mean() : 0;
                const auto centred = x.row(i).array() - mean;
                const T gain = statistics(i, 1) = 1 / std::sqrt(centred.square().mean() + static_cast<T>(epsilon_));
                y.row(i) = centred * gain * weight;
                if (has_bias_) y.row(i).array() += bias;
            }
        });
    });
}

void LayerNormOp::back_propagate(ForwardPropagation& forward, BackPropagation& backward, size_t layer) const {
    with_scalar_of(parameter(0), [&]<class T>(T) {
        const auto x = as_matrix<T>(get_input(forward, layer));
        const auto dy = as_matrix<T>(get_output_delta(backward, layer));
        const auto statistics = as_matrix<T>(get_output(forward, layer, 1));
        const auto normalised = [&](Index i, Index first, Index count) {
            return (x.row(i).segment(first, count).array() - statistics(i, 0)) * statistics(i, 1);
        };

        // Each thread has some of the columns, so that the sums keep their order.
        parallel_for(is_frozen() ? 0 : x.cols(), x.rows(), [&](Index begin, Index end) {
            const auto sums = [&](size_t position) {
                return ArrayMap<T>(gradient(position).values<T>().data() + begin, end - begin);
            };
            ArrayMap<T> weight_sums = sums(0).setZero();
            ArrayMap<T> bias_sums = sums(has_bias_ ? 1 : 0).setZero();
            for (Index i = 0; i < x.rows(); ++i) {
                const auto delta = dy.row(i).segment(begin, end - begin).array();
                weight_sums += delta * normalised(i, begin, end - begin);
                if (has_bias_) bias_sums += delta;
            }
        });

        const TensorView& input_delta = get_input_delta(backward, layer);
        if (input_delta.empty()) return;
        auto dx = as_matrix<T>(input_delta);
        const auto weight = as_array<T>(parameter(0));
        parallel_for(x.rows(), 3 * x.cols(), [&](Index begin, Index end) {
            for (Index i = begin; i < end; ++i) {
                const auto delta = dy.row(i).array() * weight;
                const T mean = is_centred_ ? delta.mean() : 0;
                const T along = (delta * normalised(i, 0, x.cols())).mean();
                dx.row(i) = (delta - mean - normalised(i, 0, x.cols()) * along) * statistics(i, 1);
            }
        });
    });
}

}  // namespace lamina
