#pragma once

// Eigen's view of Lamina's tensors. Operators include Eigen through this file.

// Operators divide their work themselves, with parallel_for.
#ifndef EIGEN_DONT_PARALLELIZE
#define EIGEN_DONT_PARALLELIZE
#endif

#include <lamina/framework/tensor/tensor.h>

// g++ 12 takes the deliberately undefined operands of its own AVX-512 intrinsics for uninitialised ones.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <Eigen/Core>
#pragma GCC diagnostic pop

namespace lamina {

template <class T>
using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

template <class T>
using MatrixMap = Eigen::Map<Matrix<T>>;

template <class T>
using StridedMatrixMap = Eigen::Map<Matrix<T>, Eigen::Unaligned, Eigen::OuterStride<>>;

template <class T>
using ArrayMap = Eigen::Map<Eigen::Array<T, 1, Eigen::Dynamic>>;

/// The last axis as columns, and all the others as rows.
template <class T>
MatrixMap<T> as_matrix(const TensorView& view) {
    return {view.values<T>().data(), view.rows(), view.columns()};
}

template <class T>
ArrayMap<T> as_array(const TensorView& view) {
    return {view.values<T>().data(), view.size()};
}

}  // namespace lamina
