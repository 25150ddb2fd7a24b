#pragma once

#include <lamina/framework/tensor/tensor.h>

#include <array>

namespace lamina {

/// c = a b in row-major matrices, where c is `rows` by `columns`.
struct MatrixProduct {
    TensorRef a;
    bool a_transposed;
    TensorRef b;
    bool b_transposed;
    TensorRef c;
    Index rows;
    Index columns;
    Index depth;

    [[nodiscard]] Index a_stride() const { return a_transposed ? rows : depth; }
    [[nodiscard]] Index b_stride() const { return b_transposed ? depth : columns; }
};

/// One of the three computations of a product or a convolution. Each writes one of x, w and y from the other two.
struct LinearPass {
    enum class Kind : std::uint8_t {
        Forward,     ///< y from x and w.
        InputDelta,  ///< dx, as x, from w and dy.
        Gradient,    ///< dw, as w, from x and dy.
    };

    Kind kind;
    TensorRef x;
    TensorRef w;
    TensorRef y;
    bool serves_transpose = false;  ///< Whether y is the operator's input, and x its output.

    /// The pass that does this one's work for the transposed operator, whose forward pass is an input delta.
    [[nodiscard]] LinearPass transposed() const {
        return {pick(Kind::InputDelta, Kind::Forward, Kind::Gradient), y, w, x, !serves_transpose};
    }

    /// The one of three values that goes with this kind.
    template <class T>
    [[nodiscard]] T pick(T forward, T input_delta, T gradient) const {
        return std::array{forward, input_delta, gradient}[static_cast<size_t>(kind)];
    }

    [[nodiscard]] TensorRef result() const { return pick(y, x, w); }

    /// For weights that are one matrix, [outputs, inputs].
    [[nodiscard]] MatrixProduct as_product() const {
        const Index rows = x->rows();
        const Index inputs = x->columns();
        const Index outputs = y->columns();
        return pick<MatrixProduct>({x, false, w, true, y, rows, outputs, inputs},
                                   {y, false, w, false, x, rows, inputs, outputs},
                                   {y, true, x, false, w, outputs, inputs, rows});
    }
};

}  // namespace lamina
