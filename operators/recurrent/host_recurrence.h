#pragma once

#include <lamina/operators/linear/eigen_product.h>
#include <lamina/operators/recurrent/recurrent_op.h>

#include <functional>

namespace lamina {

/// c = a b, or c += a b, where c is `rows` by `columns`.
template <class T>
struct BlockProduct {
    MatrixBlock<T> a;
    MatrixBlock<T> b;
    MatrixBlock<T> c;
    Index rows;
    Index columns;
    Index depth;
    bool adds = false;
};

/// The passes of a RecurrentOp on the CPU. Threads share out the samples, and each takes its own through all the steps.
struct HostRecurrence {
    const RecurrentOp& op;
    std::span<const TensorRef> inputs;
    std::span<const TensorRef> outputs;

    /// Instead of Eigen's product, for floats. Several threads call it at once, and it must not throw.
    std::function<void(const BlockProduct<float>&)> multiply{};

    void forward(bool is_training) const;

    /// Uses up what `forward` saved. `input_delta` may be null.
    void backward(const TensorView& output_delta, TensorRef input_delta) const;
};

}  // namespace lamina
