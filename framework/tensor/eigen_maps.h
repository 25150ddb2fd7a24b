#pragma once

// Between host tensors and Eigen's objects without copying, beyond the `as_matrix` and `as_array` of eigen.h.

#include <lamina/framework/core/error.h>
#include <lamina/framework/tensor/eigen.h>

#include <unsupported/Eigen/CXX11/Tensor>

#include <algorithm>

namespace lamina {

/// Throws unless the tensor has that rank and type, and is on the host.
template <class T, int rank>
Eigen::TensorMap<Eigen::Tensor<T, rank, Eigen::RowMajor>> as_eigen_tensor(const TensorView& view) {
    if (view.shape.rank() != rank)
        throw Error("a tensor shaped " + to_string(view.shape) + " does not have " + std::to_string(rank) + " axes");
    Eigen::DSizes<Eigen::Index, rank> extents;
    std::ranges::copy(view.shape, extents.begin());
    return {view.values<T>().data(), extents};
}

/// Over a row-major matrix or array, or a vector, which must outlive the view.
template <class Derived>
TensorView view_of(const Eigen::PlainObjectBase<Derived>& values) {
    static_assert(Derived::IsRowMajor || Derived::IsVectorAtCompileTime, "tensors are row-major; use lamina::Matrix");
    return TensorView::of(values.data(),
                          Derived::IsVectorAtCompileTime ? Shape{values.size()} : Shape{values.rows(), values.cols()});
}

template <class T, int rank>
TensorView view_of(const Eigen::Tensor<T, rank, Eigen::RowMajor>& values) {
    return TensorView::of(values.data(), Shape(std::span<const Index>(values.dimensions().data(), rank)));
}

}  // namespace lamina
