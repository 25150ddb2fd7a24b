#include <lamina/cuda/kernels/kernels.h>
#include <lamina/cuda/kernels/product/gradient.h>
#include <lamina/cuda/kernels/product/producer.h>
#include <lamina/cuda/libraries/linear_passes.h>
#include <lamina/cuda/runtime/cuda_backend.h>
#include <lamina/operators/linear/convolution_op.h>
#include <lamina/operators/linear/linear_kernel.h>

namespace lamina::cuda {
namespace {

/// Lamina's own product for the passes that a sweep may follow, and the libraries' for the rest.
class ProductKernel final : public LinearKernel {
public:
    using LinearKernel::LinearKernel;

    static bool supports(const Match& match) {
        const auto* convolution = dynamic_cast<const ConvolutionOp*>(match.first().op);
        return has_own_product(match.plan.context().execution()) &&
               (convolution ? convolution->groups() == 1 : match.first().as<LinearOp>().is_product());
    }

protected:
    void plan_pass(PlanBuilder& plan, const LinearPass& pass) override {
        const bool is_product = node().as<LinearOp>().is_product();
        const WindowGeometry geometry = is_product ? WindowGeometry{} : node().as<ConvolutionOp>().geometry();
        if (const std::optional<ImplicitProduct> product = own_product(pass, geometry))
            plan.add(step_for(pass, is_product ? "product" : "convolution").kernel,
                     std::make_shared<ProductProducer>(CudaContext::of(plan), *product, operands(plan, pass)));
        else if (is_product && pass.kind == LinearPass::Kind::Gradient)
            plan_aligned_gradient(plan, pass, aligner_);
        else if (is_product)
            plan_cublas_pass(plan, pass);
        else
            plan_cudnn_pass(plan, pass, geometry);
    }

private:
    static std::optional<ImplicitProduct> own_product(const LinearPass& pass, const WindowGeometry& geometry) {
        if (pass.kind == LinearPass::Kind::Gradient) return std::nullopt;

        // Each tap takes a whole line of depth, which a few channels would leave mostly empty.
        const TensorRef source = pass.kind == LinearPass::Kind::Forward ? pass.x : pass.y;
        if (geometry.taps() > 1 && source->columns() < 16) return std::nullopt;
        return as_implicit_product(pass, geometry);
    }

    ProductProducer::Operands operands(PlanBuilder& plan, const LinearPass& pass) {
        const bool is_forward = pass.kind == LinearPass::Kind::Forward;
        const bool swaps_ends = !is_forward && pass.w->type == DataType::F32;
        PitchedRows weights;
        plan.aside([&] { weights = swaps_ends ? with_ends_swapped(plan, pass.w) : aligner_.aligned(plan, pass.w); });
        return {aligner_.aligned(plan, is_forward ? pass.x : pass.y), weights, !is_forward && !swaps_ends,
                pass.result()};
    }

    RowAligner aligner_;
};

}  // namespace

bool has_own_product(const Execution& execution) {
    return gpu().architecture == hopper && execution.precision != Precision::Fp32;
}

void register_product() { register_kernel<ProductKernel>("product", Device::Cuda, Origin::Lamina, {one<LinearOp>()}); }

}  // namespace lamina::cuda
