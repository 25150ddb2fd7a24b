#include <lamina/framework/core/fail.h>
#include <lamina/framework/core/parallel.h>
#include <lamina/framework/tensor/eigen.h>
#include <lamina/operators/activation/softmax_op.h>
#include <lamina/operators/losses/cross_entropy_op.h>

#include <numeric>

namespace lamina {

void CrossEntropyOp::fields(Fields& fields) {
    fields.optional("class_weights", class_weights_, non_negative);
    fields.optional("label_smoothing", smoothing_, fraction);
    fields.optional("ignore_padding", ignores_padding_);
}

void CrossEntropyOp::configure() {
    require_inputs(2);
    const Index classes = input_shape().back();
    if (classes < 2)
        fail("needs an output for each class, at least 2, but the network has 1; or use binary_cross_entropy");
    if (!class_weights_.empty() && std::ssize(class_weights_) != classes)
        fail("has {} class weights, but the output scores {} classes", class_weights_.size(), classes);

    smoothed_.resize(smoothing_ > 0 ? classes : 0);
    for (Index i = 0; i < std::ssize(smoothed_); ++i)
        smoothed_[i] = smoothing_ * weight_of(i) / static_cast<double>(classes);
}

std::vector<TensorSpec> CrossEntropyOp::output_specs() const {
    const Shape rows = input_shape().without_last();
    std::vector<TensorSpec> specs{{"terms", rows, Element::Wide}, {"hits", rows, Element::Wide}};
    if (!class_weights_.empty() || ignores_padding_) specs.push_back({"weights", rows, Element::Wide});
    return specs;
}

std::optional<IntegerRange> CrossEntropyOp::integers(size_t input) const {
    if (input == 0) return std::nullopt;
    return IntegerRange{ignores_padding_ ? padding_id : 0, input_shape().back() - 1};
}

void CrossEntropyOp::forward_propagate(ForwardPropagation& forward, size_t layer, bool /*is_training*/) const {
    const std::span labels = get_input(forward, layer, 1).values<std::int32_t>();
    with_scalar_of(get_input(forward, layer), [&]<class T>(T) {
        const MatrixMap<T> logits = as_matrix<T>(get_input(forward, layer));
        const std::span terms = get_output(forward, layer).values<T>();
        const std::span hits = get_output(forward, layer, 1).values<T>();
        const std::span weights = output_slots.size() > 2 ? get_output(forward, layer, 2).values<T>() : std::span<T>();
        parallel_for(logits.rows(), 4 * logits.cols(), [&](Index begin, Index end) {
            for (Index i = begin; i < end; ++i) {
                if (labels[i] == padding_id) {
                    terms[i] = hits[i] = weights[i] = 0;
                    continue;
                }
                const T largest = logits.row(i).maxCoeff();
                const T log_total = std::log((logits.row(i).array() - largest).exp().sum());
                const auto surprise = [&](Index label) { return log_total + (largest - logits(i, label)); };

                double term = (1 - smoothing_) * weight_of(labels[i]) * surprise(labels[i]);
                for (Index k = 0; k < std::ssize(smoothed_); ++k) term += smoothed_[k] * surprise(k);
                terms[i] = static_cast<T>(term);
                if (!weights.empty()) weights[i] = static_cast<T>(weight_of(labels[i]));
                const auto before_label = logits.row(i).head(labels[i]).array();
                hits[i] = logits(i, labels[i]) == largest && (before_label != largest).all() ? 1 : 0;
            }
        });
    });
}

void CrossEntropyOp::back_propagate(ForwardPropagation& forward, BackPropagation& backward, size_t layer) const {
    const TensorView& input_delta = get_input_delta(backward, layer);
    if (input_delta.empty()) return;

    const std::span labels = get_input(forward, layer, 1).values<std::int32_t>();
    const double all_smoothed = std::reduce(smoothed_.begin(), smoothed_.end());
    with_scalar_of(input_delta, [&]<class T>(T) {
        MatrixMap<T> dx = as_matrix<T>(input_delta);
        const std::span deltas = get_output_delta(backward, layer).values<T>();
        const auto rows_of = [&](const TensorView& tensor, Index begin, Index end) {
            return tensor.reshaped({dx.rows(), dx.cols()}).slice(begin, end - begin);
        };
        const TensorView& logits = get_input(forward, layer);
        const Index rows_in_cache = divide_up(2048, dx.cols());
        parallel_for(divide_up(dx.rows(), rows_in_cache), 4 * rows_in_cache * dx.cols(), [&](Index first, Index last) {
            for (Index band = first; band < last; ++band) {
                const Index begin = band * rows_in_cache;
                const Index end = std::min(begin + rows_in_cache, dx.rows());
                softmax(rows_of(logits, begin, end), rows_of(input_delta, begin, end));
                for (Index i = begin; i < end; ++i) {
                    if (labels[i] == padding_id) {
                        dx.row(i).setZero();
                        continue;
                    }
                    const double on_label = (1 - smoothing_) * weight_of(labels[i]);
                    dx.row(i) *= static_cast<T>((on_label + all_smoothed) * deltas[i]);
                    dx(i, labels[i]) -= static_cast<T>(on_label * deltas[i]);
                    for (Index k = 0; k < std::ssize(smoothed_); ++k)
                        dx(i, k) -= static_cast<T>(smoothed_[k] * deltas[i]);
                }
            }
        });
    });
}

}  // namespace lamina
