#include <lamina/cuda/kernels/kernels.h>
#include <lamina/cuda/kernels/row_team.h>
#include <lamina/cuda/kernels/sources.h>
#include <lamina/cuda/runtime/launch.h>
#include <lamina/framework/core/fail.h>
#include <lamina/framework/kernel/kernel.h>
#include <lamina/operators/activation/softmax_op.h>

namespace lamina::cuda {
namespace {

/// Launches one of the kernels of softmax.cuh on the rows of the first tensor that it reads.
void add_row_step(PlanBuilder& plan, const Node& node, std::string_view direction, std::vector<TensorRef> reads,
                  std::vector<TensorRef> writes) {
    const TensorView& matrix = *reads.front();
    Launch launch{.kernel = load_kernel(softmax_source(fmt::format("{}_{}", node.op->type(), direction), matrix)),
                  .grid = {RowTeam(matrix).blocks_for(matrix.rows())},
                  .arguments = {reads.begin(), reads.end()},
                  .starts_early = true};
    launch.arguments.insert(launch.arguments.end(), writes.begin(), writes.end());
    launch.arguments.insert(launch.arguments.end(), {narrow(matrix.rows()), narrow(matrix.columns())});
    plan.add({.kernel = std::string(node.op->type()),
              .reads = std::move(reads),
              .writes = std::move(writes),
              .run = launch.on(CudaContext::of(plan))});
}

class SoftmaxKernel final : public Kernel {
public:
    using Kernel::Kernel;

    void plan_forward(PlanBuilder& plan) override {
        add_row_step(plan, node(), "forward", node().inputs, node().outputs);
    }

    void plan_backward(PlanBuilder& plan) override {
        add_row_step(plan, node(), "backward", {node().output(), plan.delta(node().output())},
                     {plan.new_delta(node().input())});
    }
};

}  // namespace

KernelSource softmax_source(std::string_view function, const TensorView& matrix) {
    return {"#include <lamina/cuda/device/softmax.cuh>",
            fmt::format("{}<{}, {}>", function, device_name(matrix.type), RowTeam(matrix).name())};
}

void register_softmax() {
    register_kernel<SoftmaxKernel>("CUDA softmax", Device::Cuda, Origin::Lamina, {one<SoftmaxOp>()});
}

}  // namespace lamina::cuda
