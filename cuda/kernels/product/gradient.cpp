#include <lamina/cuda/kernels/product/gradient.h>
#include <lamina/cuda/libraries/linear_passes.h>

namespace lamina::cuda {

void plan_aligned_gradient(PlanBuilder& plan, const LinearPass& pass, RowAligner& aligner) {
    LinearPass padded = pass;
    padded.x = aligner.aligned(plan, pass.x).tensor;
    padded.y = aligner.aligned(plan, pass.y).tensor;
    if (padded.x != pass.x || padded.y != pass.y)
        padded.w = plan.tensor({padded.y->columns(), padded.x->columns()}, Element::Compute);
    plan_cublas_pass(plan, padded);
    if (padded.w != pass.w) trim(plan, {padded.w, pass.x->columns()}, pass.w);
}

}  // namespace lamina::cuda
