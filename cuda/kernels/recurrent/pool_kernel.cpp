#include <lamina/cuda/kernels/recurrent/kernels.h>
#include <lamina/cuda/kernels/recurrent/source.h>
#include <lamina/cuda/runtime/launch.h>
#include <lamina/framework/kernel/kernel.h>
#include <lamina/operators/recurrent/sequence_pool_op.h>

namespace lamina::cuda {
namespace {

constexpr auto name = "sequence pool";

class SequencePoolKernel final : public Kernel {
public:
    using Kernel::Kernel;

    void plan_forward(PlanBuilder& plan) override { add_step(plan, true, node().inputs, node().outputs); }

    void plan_backward(PlanBuilder& plan) override {
        const TensorRef delta = plan.delta(node().output());
        add_step(plan, false, {delta, node().inputs[1], node().outputs[SequencePoolOp::winners]},
                 {plan.new_delta(node().input())});
    }

private:
    void add_step(PlanBuilder& plan, bool is_forward, const std::vector<TensorRef>& reads,
                  const std::vector<TensorRef>& writes) const {
        constexpr Index channels_of_block = 32;
        const TensorView& sequences = *node().input();
        Launch launch{.grid = {sequences.shape[0] * divide_up(sequences.columns(), channels_of_block)},
                      .arguments = {reads.begin(), reads.end()}};
        launch.arguments.insert(launch.arguments.end(), writes.begin(), writes.end());
        launch.arguments.insert(launch.arguments.end(), {narrow(sequences.shape[1]), narrow(sequences.columns())});
        const KernelSource source =
            sequence_pool_source(is_forward, sequences.type, node().as<SequencePoolOp>().is_max());
        plan.add({.kernel = name,
                  .reads = reads,
                  .writes = writes,
                  .run = launch.once_compiled(source, CudaContext::of(plan))});
    }
};

}  // namespace

void register_sequence_pool() {
    register_kernel<SequencePoolKernel>(name, Device::Cuda, Origin::Lamina, {one<SequencePoolOp>()});
}

}  // namespace lamina::cuda
