#include <lamina/cuda/kernels/rearrangements.h>
#include <lamina/cuda/kernels/sources.h>
#include <lamina/cuda/runtime/launch.h>
#include <lamina/framework/core/fail.h>
#include <lamina/framework/kernel/kernel.h>
#include <lamina/operators/rearrangement/concat_op.h>

#include <numeric>

namespace lamina::cuda {
namespace {

class ConcatKernel final : public Kernel {
public:
    using Kernel::Kernel;

    void plan_forward(PlanBuilder& plan) override {
        for (size_t i = 0; i < node().inputs.size(); ++i) add_copy(plan, i, node().inputs[i], node().output(), true);
    }

    void plan_backward(PlanBuilder& plan) override {
        const TensorRef delta = plan.delta(node().output());
        for (size_t i = 0; i < node().inputs.size(); ++i)
            if (const TensorRef part = plan.new_delta(node().inputs[i])) add_copy(plan, i, part, delta, false);
    }

private:
    void add_copy(PlanBuilder& plan, size_t input, TensorRef part, TensorRef whole, bool joins) const {
        const Index first = node().as<ConcatOp>().first_channel(input);
        const Index lanes = lanes_for(part->type, std::gcd(first, std::gcd(part->columns(), whole->columns())));
        const Index packs = part->size() / lanes;
        const Launch launch{.kernel = load_kernel(concat_source(part->type, lanes, joins)),
                            .grid = {divide_up(packs, block_size)},
                            .arguments = {part, whole, narrow(part->columns() / lanes),
                                          narrow(whole->columns() / lanes), narrow(first / lanes), narrow(packs)}};
        plan.add({.kernel = "concat",
                  .reads = {joins ? part : whole},
                  .writes = {joins ? whole : part},
                  .run = launch.on(CudaContext::of(plan))});
    }
};

}  // namespace

KernelSource concat_source(DataType type, Index lanes, bool joins) {
    return {"#include <lamina/cuda/device/concat.cuh>",
            fmt::format("copy_columns<{}, {}, {}>", device_name(type), lanes, joins)};
}

void register_concat() {
    register_kernel<ConcatKernel>("CUDA concat", Device::Cuda, Origin::Lamina, {one<ConcatOp>()});
}

}  // namespace lamina::cuda
