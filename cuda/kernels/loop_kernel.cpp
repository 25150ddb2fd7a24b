#include <lamina/cuda/kernels/kernels.h>
#include <lamina/cuda/kernels/loop_launch.h>
#include <lamina/cuda/runtime/cuda_backend.h>
#include <lamina/framework/tensor/overlap.h>
#include <lamina/operators/elementwise/loop_kernel.h>

#include <algorithm>
#include <functional>

namespace lamina::cuda {
namespace {

bool overwrites(const strided::Loop& loop, const strided::Loop& other) {
    const TensorRef output = loop.tensors().front();
    return output != other.tensors().front() && overlap(*output, *other.tensors().front());
}

/// Runs loops on users' tensors.
class CudaEngine final : public TensorEngine {
public:
    void run(const strided::Loop& loop) const override { run_together({&loop, 1}); }

    /// Small loops take less time than their launches, so those that can share one do.
    void run_together(std::span<const strided::Loop> loops) const override {
        while (!loops.empty()) loops = loops.subspan(launch_some(loops));
    }

private:
    static size_t launch_some(std::span<const strided::Loop> loops) {
        LoopLaunch launch(loops.front(), gpu().multiprocessors);
        size_t count = 1;
        const auto joins = [&](const strided::Loop& next) {
            return std::ranges::none_of(loops.first(count), std::bind_front(overwrites, std::cref(next))) &&
                   launch.join({next, gpu().multiprocessors});
        };
        while (count < loops.size() && joins(loops[count])) ++count;
        launch.load_kernels();

        // Each thread has its own stream, on which one loop ends before the next starts.
        thread_local Tensor scratch;
        if (scratch.size() < launch.scratch_bytes())
            scratch = Tensor::uninitialized({2 * launch.scratch_bytes()}, DataType::U8, Device::Cuda);
        launch.enqueue(loops.first(count), scratch.data, cudaStreamPerThread);
        return count;
    }
};

/// Runs them as steps of a plan.
class CudaLoopKernel final : public LoopKernel {
public:
    using LoopKernel::LoopKernel;

protected:
    Step step_for(PlanBuilder& plan, const strided::Loop& loop) const override {
        LoopLaunch launch(loop, gpu().multiprocessors);
        launch.load_kernels();
        const TensorRef scratch = launch.scratch_bytes() > 0 ? plan.scratch(launch.scratch_bytes()) : nullptr;
        return {.scratch = scratch, .run = [launch, loop, scratch, stream = CudaContext::of(plan).stream()] {
                    launch.enqueue({&loop, 1}, scratch ? scratch->data : nullptr, stream);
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
