#include <lamina/cuda/kernels/kernels.h>
#include <lamina/cuda/kernels/loop_launch.h>
#include <lamina/cuda/runtime/cuda_backend.h>
#include <lamina/framework/plan/kernel.h>
#include <lamina/operators/elementwise/loop_op.h>

namespace lamina::cuda {
namespace {

LoopLaunch prepared(const strided::Loop& loop) {
    LoopLaunch launch(loop, gpu().multiprocessors);
    launch.load_kernels();
    return launch;
}

/// Runs loops on users' tensors.
class CudaEngine final : public TensorEngine {
public:
    void run(const strided::Loop& loop) const override {
        const LoopLaunch launch = prepared(loop);

        // Each thread has its own stream, on which one loop ends before the next starts.
        thread_local Tensor scratch;
        if (scratch.size() < launch.scratch_bytes())
            scratch = Tensor::uninitialized({2 * launch.scratch_bytes()}, DataType::U8, Device::Cuda);
        launch.enqueue(loop, scratch.data, cudaStreamPerThread);
    }
};

/// Runs them as steps of a plan.
class LoopKernel final : public Kernel {
public:
    using Kernel::Kernel;

    void plan_forward(PlanBuilder& plan) override { add(plan, op().forward_loop(node().inputs, node().output())); }

    void plan_backward(PlanBuilder& plan) override {
        const TensorRef delta = plan.delta(node().output());
        for (size_t i = 0; i < node().inputs.size(); ++i) {
            if (op().passes_delta(i))
                plan.pass_delta(node().inputs[i], delta);
            else if (const TensorRef input_delta = plan.new_delta(node().inputs[i]))
                add(plan, op().backward_loop(node().inputs, delta, i, input_delta));
        }
    }

private:
    [[nodiscard]] const LoopOp& op() const { return node().as<LoopOp>(); }

    void add(PlanBuilder& plan, const strided::Loop& loop) const {
        const LoopLaunch launch = prepared(loop);
        const TensorRef scratch = launch.scratch_bytes() > 0 ? plan.scratch(launch.scratch_bytes()) : nullptr;
        plan.add({.kernel = std::string(op().type()),
                  .reads = {loop.tensors().begin() + 1, loop.tensors().end()},
                  .writes = {loop.tensors().front()},
                  .scratch = scratch,
                  .run = [launch, loop, scratch, stream = CudaContext::of(plan).stream()] {
                      launch.enqueue(loop, scratch ? scratch->data : nullptr, stream);
                  }});
    }
};

}  // namespace

const TensorEngine& loop_engine() {
    static const CudaEngine engine;
    return engine;
}

void register_loops() { register_kernel<LoopKernel>("CUDA loop", Device::Cuda, Origin::Lamina, {one<LoopOp>()}); }

}  // namespace lamina::cuda
