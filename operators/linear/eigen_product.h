#pragma once

#include <lamina/framework/core/index.h>

namespace lamina {

/// A row-major matrix of floats or doubles, or its transpose.
template <class T>
struct MatrixBlock {
    T* data;
    Index stride;  ///< Between the rows in memory.
    bool transposed = false;
};

/// c += a b, where c is `rows` by `columns` and the product runs over `depth`. On the calling thread.
/// At most one of a and b is transposed. Eigen's product is slow to compile, so it is instantiated only here.
template <class T>
void add_product(MatrixBlock<T> a, MatrixBlock<T> b, MatrixBlock<T> c, Index rows, Index columns, Index depth);

}  // namespace lamina
