#include <lamina/framework/core/parallel.h>
#include <lamina/framework/tensor/eigen.h>
#include <lamina/operators/activation/softmax_op.h>

namespace lamina {

// Rows are often a few classes wide, so the exponential runs over many at once.
void softmax(const TensorView& logits, const TensorView& probabilities) {
    with_scalar_of(logits, [&]<class T>(T) {
        const MatrixMap<T> x = as_matrix<T>(logits);
        MatrixMap<T> y = as_matrix<T>(probabilities);
        const Index rows_in_cache = divide_up(2048, x.cols());
        parallel_for(x.rows(), 4 * x.cols(), [&](Index first, Index last) {
            for (Index begin = first; begin < last; begin += rows_in_cache) {
                const Index end = std::min(begin + rows_in_cache, last);
                for (Index i = begin; i < end; ++i) y.row(i) = x.row(i).array() - x.row(i).maxCoeff();
                ArrayMap<T> shifted(&y(begin, 0), (end - begin) * y.cols());
                shifted = shifted.exp();
                for (Index i = begin; i < end; ++i) y.row(i) *= 1 / y.row(i).sum();
            }
        });
    });
}

void SoftmaxOp::forward_propagate(ForwardPropagation& forward, size_t layer, bool /*is_training*/) const {
    softmax(get_input(forward, layer), get_output(forward, layer));
}

void SoftmaxOp::back_propagate(ForwardPropagation& forward, BackPropagation& backward, size_t layer) const {
    const TensorView& input_delta = get_input_delta(backward, layer);
    if (input_delta.empty()) return;
    with_scalar_of(input_delta, [&]<class T>(T) {
        const MatrixMap<T> y = as_matrix<T>(get_output(forward, layer));
        const MatrixMap<T> dy = as_matrix<T>(get_output_delta(backward, layer));
        MatrixMap<T> dx = as_matrix<T>(input_delta);
        parallel_for(y.rows(), y.cols(), [&](Index begin, Index end) {
            for (Index i = begin; i < end; ++i)
                dx.row(i) = y.row(i).array() * (dy.row(i).array() - y.row(i).dot(dy.row(i)));
        });
    });
}

}  // namespace lamina
