#include <lamina/framework/core/parallel.h>
#include <lamina/operators/linear/eigen_product.h>
#include <lamina/operators/linear/product_op.h>

#include <algorithm>

namespace lamina {
namespace {

template <class T>
void multiply(const MatrixProduct& product) {
    const Index columns = product.columns;
    parallel_for(product.rows, columns * product.depth / 16, [&](Index begin, Index end) {
        T* a = product.a->values<T>().data() + begin * (product.a_transposed ? 1 : product.depth);
        T* c = product.c->values<T>().data() + begin * columns;
        std::fill_n(c, (end - begin) * columns, T{});
        add_product<T>({a, product.a_stride(), product.a_transposed},
                       {product.b->values<T>().data(), product.b_stride(), product.b_transposed}, {c, columns},
                       end - begin, columns, product.depth);
    });
}

}  // namespace

void ProductOp::run(const LinearPass& pass) const {
    with_scalar_of(*pass.x, [&]<class T>(T) { multiply<T>(pass.as_product()); });
}

}  // namespace lamina
