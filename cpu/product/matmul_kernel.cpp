#include <lamina/cpu/floats.h>
#include <lamina/cpu/product/kernels.h>
#include <lamina/cpu/product/product.h>
#include <lamina/framework/core/parallel.h>
#include <lamina/framework/kernel/kernel.h>
#include <lamina/operators/linear/matmul_op.h>

namespace lamina::cpu {
namespace {

/// The matrices in the last two axes of a tensor, or their transposes.
struct Stack {
    TensorRef tensor;
    bool transposed = false;

    [[nodiscard]] Index stored_rows() const { return tensor->shape.without_last().back(); }
    [[nodiscard]] Index rows() const { return transposed ? tensor->columns() : stored_rows(); }
    [[nodiscard]] Index columns() const { return transposed ? stored_rows() : tensor->columns(); }
    [[nodiscard]] float* start(Index matrix) const {
        return floats_of(tensor) + matrix * stored_rows() * tensor->columns();
    }
    MatrixView operator[](Index matrix) const { return {start(matrix), tensor->columns(), transposed}; }
};

class MatmulKernel final : public Kernel {
public:
    using Kernel::Kernel;

    static bool supports(const Match& match) { return match.last().output()->type == DataType::F32; }

    void plan_forward(PlanBuilder& plan) override {
        add(plan, {node().output()}, {node().inputs[0]}, {node().inputs[1]});
    }

    void plan_backward(PlanBuilder& plan) override {
        const TensorRef a = node().inputs[0];
        const TensorRef b = node().inputs[1];
        const TensorRef delta = plan.delta(node().output());
        if (const TensorRef a_delta = plan.new_delta(a)) add(plan, {a_delta}, {delta}, {b, true});
        if (const TensorRef b_delta = plan.new_delta(b)) add(plan, {b_delta}, {a, true}, {delta});
    }

private:
    static void add(PlanBuilder& plan, Stack c, Stack a, Stack b) {
        const auto run = [=] {
            const Index size = c.rows() * c.columns();
            parallel_for(c.tensor->size() / size, size * divide_up(a.columns(), 16), [&](Index begin, Index end) {
                for (Index i = begin; i < end; ++i)
                    multiply(Product{.rows = c.rows(),
                                     .columns = c.columns(),
                                     .depth = a.columns(),
                                     .a = a[i],
                                     .b = b[i],
                                     .c = c.start(i),
                                     .c_stride = c.columns()});
            });
        };
        plan.add({.kernel = "matmul", .reads = {a.tensor, b.tensor}, .writes = {c.tensor}, .run = run});
    }
};

}  // namespace

void register_matmul() { register_kernel<MatmulKernel>("matmul", Device::Cpu, Origin::Lamina, {one<MatmulOp>()}); }

}  // namespace lamina::cpu
