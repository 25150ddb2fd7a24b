#include <lamina/framework/core/fail.h>
#include <lamina/framework/core/parallel.h>
#include <lamina/framework/tensor/eigen.h>
#include <lamina/operators/activation/softmax_op.h>
#include <lamina/operators/losses/cross_entropy_op.h>

namespace lamina {

void CrossEntropyOp::configure() {
    require_inputs(2);
    if (input_shape().back() < 2) fail("needs an output for each class, at least 2, but the network has 1");
}

std::vector<TensorSpec> CrossEntropyOp::output_specs() const {
    const Shape rows = input_shape().without_last();
    return {{"terms", rows, Element::Wide}, {"hits", rows, Element::Wide}};
}

void CrossEntropyOp::forward_propagate(ForwardPropagation& forward, size_t layer, bool /*is_training*/) const {
    const std::span labels = get_input(forward, layer, 1).values<std::int32_t>();
    with_scalar_of(get_input(forward, layer), [&]<class T>(T) {
        const MatrixMap<T> logits = as_matrix<T>(get_input(forward, layer));
        const std::span terms = get_output(forward, layer).values<T>();
        const std::span hits = get_output(forward, layer, 1).values<T>();
        parallel_for(logits.rows(), 4 * logits.cols(), [&](Index begin, Index end) {
            for (Index i = begin; i < end; ++i) {
                Index predicted = 0;
                const T largest = logits.row(i).maxCoeff(&predicted);
                terms[i] = std::log((logits.row(i).array() - largest).exp().sum()) + (largest - logits(i, labels[i]));
                hits[i] = predicted == labels[i] ? 1 : 0;
            }
        });
    });
}

void CrossEntropyOp::back_propagate(ForwardPropagation& forward, BackPropagation& backward, size_t layer) const {
    const TensorView& input_delta = get_input_delta(backward, layer);
    if (input_delta.empty()) return;

    softmax(get_input(forward, layer), input_delta);
    const std::span labels = get_input(forward, layer, 1).values<std::int32_t>();
    with_scalar_of(input_delta, [&]<class T>(T) {
        MatrixMap<T> dx = as_matrix<T>(input_delta);
        const std::span weights = get_output_delta(backward, layer).values<T>();
        parallel_for(dx.rows(), dx.cols(), [&](Index begin, Index end) {
            for (Index i = begin; i < end; ++i) {
                dx(i, labels[i]) -= 1;
                dx.row(i) *= weights[i];
            }
        });
    });
}

}  // namespace lamina
