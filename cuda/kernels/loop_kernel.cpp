#include <lamina/cuda/kernels/kernels.h>
#include <lamina/cuda/kernels/loop_launch.h>
#include <lamina/cuda/runtime/cuda_backend.h>
#include <lamina/operators/elementwise/loop_kernel.h>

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
class CudaLoopKernel final : public LoopKernel {
public:
    using LoopKernel::LoopKernel;

protected:
    Step step_for(PlanBuilder& plan, const strided::Loop& loop) const override {
        const LoopLaunch launch = prepared(loop);
        const TensorRef scratch = launch.scratch_bytes() > 0 ? plan.scratch(launch.scratch_bytes()) : nullptr;
        return {.scratch = scratch, .run = [launch, loop, scratch, stream = CudaContext::of(plan).stream()] {
                    launch.enqueue(loop, scratch ? scratch->data : nullptr, stream);
                }};
    }
};

}  // namespace

const TensorEngine& loop_engine() {
    static const CudaEngine engine;
    return engine;
}

void register_loops() { register_kernel<CudaLoopKernel>("CUDA loop", Device::Cuda, Origin::Lamina, {one<LoopOp>()}); }

}  // namespace lamina::cuda
