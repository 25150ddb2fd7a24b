#include <lamina/cpu/onednn/kernels.h>
#include <lamina/cpu/onednn/primitive.h>
#include <lamina/operators/linear/linear_kernel.h>

namespace lamina::cpu {
namespace {

Layout matrix(Index rows, Index columns, bool transposed) {
    using Tag = dnnl::memory::format_tag;
    return {{rows, columns}, dnnl::memory::data_type::f32, transposed ? Tag::ba : Tag::ab};
}

class ProductKernel final : public LinearKernel {
public:
    using LinearKernel::LinearKernel;

    static bool supports(const Match& match) {
        return match.first().input()->type == DataType::F32 && match.first().as<LinearOp>().is_product();
    }

protected:
    void plan_pass(PlanBuilder& plan, const LinearPass& pass) override {
        const MatrixProduct product = pass.as_product();
        checked([&] {
            const Layout a = matrix(product.rows, product.depth, product.a_transposed);
            const Layout b = matrix(product.depth, product.columns, product.b_transposed);
            const Layout c = matrix(product.rows, product.columns, false);
            add_primitive(
                plan, step_for(pass, "oneDNN product"), describe<dnnl::matmul>(engine(), plan_attributes())(a, b, c),
                {{DNNL_ARG_SRC, a, product.a}, {DNNL_ARG_WEIGHTS, b, product.b}, {DNNL_ARG_DST, c, product.c}});
        });
    }
};

}  // namespace

void register_onednn_product() {
    register_kernel<ProductKernel>("oneDNN product", Device::Cpu, Origin::Library, {one<LinearOp>()});
}

}  // namespace lamina::cpu
