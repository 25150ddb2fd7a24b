#include <lamina/cuda/kernels/kernels.h>
#include <lamina/cuda/runtime/cuda_context.h>
#include <lamina/cuda/runtime/overlap.h>
#include <lamina/framework/core/fail.h>

#include <shared_mutex>

namespace lamina::cuda {
namespace {

// Destroying a library's handle synchronises the whole GPU, which ruins any capture in another thread.
std::shared_mutex captures;

template <class Handle, auto destroy>
auto between_captures(Handle handle) {
    const std::scoped_lock lock(captures);
    return destroy(handle);
}

Owned<cudaEvent_t> make_event() {
    return own(cudaEventDestroy, [](cudaEvent_t* event) { return cudaEventCreate(event); });
}

double milliseconds_between(const Owned<cudaEvent_t>& start, const Owned<cudaEvent_t>& end) {
    float milliseconds = 0;
    check(cudaEventSynchronize(end.get()));
    check(cudaEventElapsedTime(&milliseconds, start.get(), end.get()));
    return milliseconds;
}

}  // namespace

CudaContext::CudaContext(const Execution& execution, Queue queue) : Context(execution) {
    if (queue == Queue::Thread) return;
    stream_ = own(cudaStreamDestroy,
                  [](cudaStream_t* made) { return cudaStreamCreateWithFlags(made, cudaStreamNonBlocking); });
    handover_ =
        own(cudaEventDestroy, [](cudaEvent_t* made) { return cudaEventCreateWithFlags(made, cudaEventDisableTiming); });
}

cublasLtHandle_t CudaContext::cublas() {
    if (!cublas_) cublas_ = own(between_captures<cublasLtHandle_t, cublasLtDestroy>, cublasLtCreate);
    return cublas_.get();
}

cudnnHandle_t CudaContext::cudnn() {
    if (!cudnn_) {
        Owned<cudnnHandle_t> handle = own(between_captures<cudnnHandle_t, cudnnDestroy>, cudnnCreate);
        check(cudnnSetStream(handle.get(), stream()));
        cudnn_ = std::move(handle);
    }
    return cudnn_.get();
}

void CudaContext::order(cudaStream_t earlier, cudaStream_t later) const {
    check(cudaEventRecord(handover_.get(), earlier));
    check(cudaStreamWaitEvent(later, handover_.get(), cudaEventWaitDefault));
}

void CudaContext::copy(const void* source, void* destination, Index bytes) {
    cudaPointerAttributes from{};
    cudaPointerAttributes to{};
    check(cudaPointerGetAttributes(&from, source));
    check(cudaPointerGetAttributes(&to, destination));

    // One side of a copy within the GPU is a user's tensor, which the thread's stream reads and writes.
    const bool hands_over = stream_ && from.type == cudaMemoryTypeDevice && to.type == cudaMemoryTypeDevice;
    if (hands_over) order(cudaStreamPerThread, stream());
    check(cudaMemcpyAsync(destination, source, bytes, cudaMemcpyDefault, stream()));
    if (hands_over) order(stream(), cudaStreamPerThread);

    // CUDA has taken ordinary host memory by the time it returns, but reads pinned memory later.
    if (from.type == cudaMemoryTypeHost) synchronize();
}

void CudaContext::fill(void* destination, unsigned char byte, Index bytes) {
    check(cudaMemsetAsync(destination, byte, bytes, stream()));
}

void CudaContext::synchronize() {
    const std::scoped_lock lock(capture_);
    check(cudaStreamSynchronize(stream()));
}

void CudaContext::drain() noexcept { std::ignore = cudaStreamSynchronize(stream()); }

Step CudaContext::make_step(Schedule& /*schedule*/, const SweepProgram& program) {
    return make_sweep_step(*this, program);
}

Step CudaContext::make_step(const Gather& gather) { return make_gather_step(*this, gather); }

std::function<void()> CudaContext::record(const std::function<void()>& enqueue) const {
    const std::scoped_lock lock(capture_);
    const std::shared_lock under_way(captures);

    // Relaxed, so that other threads may allocate meanwhile, and libraries may set themselves up on first use.
    check(cudaStreamBeginCapture(stream(), cudaStreamCaptureModeRelaxed));
    try {
        enqueue();
    } catch (...) {
        cudaGraph_t broken = nullptr;
        if (cudaStreamEndCapture(stream(), &broken) == cudaSuccess) std::ignore = cudaGraphDestroy(broken);
        std::ignore = cudaGetLastError();
        throw;
    }
    const Owned<cudaGraph_t> graph =
        own(cudaGraphDestroy, [&](cudaGraph_t* made) { return cudaStreamEndCapture(stream(), made); });
    const Owned<cudaGraphExec_t> launchable =
        own(cudaGraphExecDestroy, [&](cudaGraphExec_t* made) { return cudaGraphInstantiate(made, graph.get(), 0); });
    return [launchable, stream = stream()] { check(cudaGraphLaunch(launchable.get(), stream)); };
}

std::function<void()> CudaContext::capture(std::span<const Step> steps) {
    if (steps.empty()) return [] {};
    return record([&] { capture_overlapping(stream(), steps); });
}

double CudaContext::milliseconds_of(const std::function<void()>& enqueue) const {
    const Owned<cudaEvent_t> start = make_event();
    const Owned<cudaEvent_t> end = make_event();
    check(cudaEventRecord(start.get(), stream()));
    enqueue();
    check(cudaEventRecord(end.get(), stream()));
    return milliseconds_between(start, end);
}

// In a graph, so that the host's time to launch a step is not counted as the step's.
std::vector<double> CudaContext::time(std::span<const Step> steps) {
    std::vector<Owned<cudaEvent_t>> events;
    const auto mark = [&] {
        check(cudaEventRecordWithFlags(events.emplace_back(make_event()).get(), stream(), cudaEventRecordExternal));
    };
    const std::function<void()> launch = record([&] {
        mark();
        for (const Step& step : steps) {
            within(describe(step), step.run);
            mark();
        }
    });
    launch();
    synchronize();

    std::vector<double> milliseconds(steps.size());
    for (size_t i = 0; i < steps.size(); ++i) milliseconds[i] = milliseconds_between(events[i], events[i + 1]);
    return milliseconds;
}

}  // namespace lamina::cuda
