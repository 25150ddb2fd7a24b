#include <lamina/framework/tensor/eigen.h>
#include <lamina/operators/linear/eigen_product.h>

namespace lamina {

template <class T>
void add_product(MatrixBlock<T> a, MatrixBlock<T> b, MatrixBlock<T> c, Index rows, Index columns, Index depth) {
    const auto map = [](MatrixBlock<T> block, Index height, Index width) {
        return StridedMatrixMap<T>(block.data, height, width, Eigen::OuterStride<>(block.stride));
    };
    StridedMatrixMap<T> result = map(c, rows, columns);
    if (a.transposed)
        result.noalias() += map(a, depth, rows).transpose() * map(b, depth, columns);
    else if (b.transposed)
        result.noalias() += map(a, rows, depth) * map(b, columns, depth).transpose();
    else
        result.noalias() += map(a, rows, depth) * map(b, depth, columns);
}

template void add_product(MatrixBlock<float>, MatrixBlock<float>, MatrixBlock<float>, Index, Index, Index);
template void add_product(MatrixBlock<double>, MatrixBlock<double>, MatrixBlock<double>, Index, Index, Index);

}  // namespace lamina
