#include <lamina/framework/core/fail.h>
#include <lamina/operators/linear/matmul_op.h>

namespace lamina {
namespace {

strided::Loop sum_of_products(const strided::Operand& result, const strided::Operand& a, const strided::Operand& b) {
    const bool folds = strided::broadcast(a.shape, b.shape) != result.shape;
    return {strided::Formula::Multiply, result, {a, b}, {}, folds ? strided::Fold::Sum : strided::Fold::None};
}

}  // namespace

void MatmulOp::configure() {
    require_inputs(2);
    const Shape& a = input_shapes()[0];
    const Shape& b = input_shapes()[1];
    if (a.rank() < 2 || a.without_last().with_last(a.back()) != b.without_last())
        fail("multiplies inputs shaped [..., rows, depth] and [..., depth, columns], not {} and {}", to_string(a),
             to_string(b));
    extents_ = {a.without_last().back(), a.back(), b.back()};
}

std::vector<TensorSpec> MatmulOp::output_specs() const { return {{.shape = input_shape().with_last(extents_.back())}}; }

strided::Operand MatmulOp::operand(TensorRef tensor, Lacking axis) const {
    std::array extents = extents_;
    extents.at(static_cast<size_t>(axis)) = 1;
    const Shape matrix(extents);
    return {tensor, matrix.batched(tensor->size() / matrix.size())};
}

strided::Loop MatmulOp::forward_loop(Tensors inputs, TensorRef output) const {
    return sum_of_products(operand(output, Lacking::Depth), operand(inputs[0], Lacking::Columns),
                           operand(inputs[1], Lacking::Rows));
}

void MatmulOp::backward_loops(Tensors inputs, TensorRef delta, Tensors input_deltas, const Visit& visit) const {
    constexpr std::array lacks{Lacking::Columns, Lacking::Rows};
    for (size_t i = 0; i < lacks.size(); ++i)
        if (input_deltas[i])
            visit(sum_of_products(operand(input_deltas[i], lacks[i]), operand(delta, Lacking::Depth),
                                  operand(inputs[1 - i], lacks[1 - i])));
}

}  // namespace lamina
