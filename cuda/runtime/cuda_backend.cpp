#include <lamina/cuda/kernels/kernels.h>
#include <lamina/cuda/runtime/cuda_backend.h>
#include <lamina/cuda/runtime/cuda_context.h>
#include <lamina/cuda/runtime/user_module.h>
#include <lamina/framework/core/fail.h>
#include <lamina/framework/core/placement.h>

namespace lamina::cuda {
namespace {

LAMINA_IMPORT(runtime_library, cudaGetDeviceCount);
LAMINA_IMPORT(runtime_library, cudaSetDevice);

/// The ranks on a machine take its GPUs in turn. A launcher may also show each of them only its own.
int gpu_of_rank() {
    static const int number = [] {
        int count = 0;
        const int rank = placement().local_rank;
        return rank > 0 && cudaGetDeviceCount(&count) == cudaSuccess && count > 0 ? rank % count : 0;
    }();
    return number;
}

Gpu find_gpu() {
    constexpr int ampere = 80;
    if (std::string missing = runtime_library.obstacle(); !missing.empty()) return {.obstacle = std::move(missing)};
    cudaDeviceProp properties{};
    if (const cudaError_t status = cudaGetDeviceProperties(&properties, gpu_of_rank()); status != cudaSuccess) {
        std::ignore = cudaGetLastError();
        return {.obstacle = fmt::format("CUDA finds no usable GPU ({})", cudaGetErrorString(status))};
    }
    Gpu found{properties.name, 10 * properties.major + properties.minor, properties.multiProcessorCount,
              static_cast<int>(properties.sharedMemPerBlockOptin)};
    if (found.architecture < ampere) found.obstacle = "the " + found.name + " is older than Ampere; use the CPU";

    // All at once, so that none is missed in the middle of a run, and cuDNN finds the other two already there.
    for (const SharedLibrary& library : {nvrtc_library, cublas_library, cudnn_library})
        if (found.obstacle.empty()) found.obstacle = library.obstacle();
    return found;
}

Index free_bytes() {
    size_t free = 0;
    size_t total = 0;
    check(cudaMemGetInfo(&free, &total));
    return static_cast<Index>(free);
}

// Its calls go to the calling thread's own stream, and so do not disturb another thread that is capturing a graph.
class CudaBackend final : public Backend {
public:
    [[nodiscard]] std::string name() const override { return gpu().name; }

    [[nodiscard]] std::shared_ptr<void> allocate(Index bytes) const override {
        return own(cudaFree, [&](void** memory) {
            const cudaError_t status = cudaMalloc(memory, bytes);
            if (status != cudaErrorMemoryAllocation) return status;
            std::ignore = cudaGetLastError();
            throw TooLarge(fmt::format("out of GPU memory: {} MiB more are needed and {} MiB are free", bytes >> 20,
                                       free_bytes() >> 20),
                           "try a smaller batch");
        });
    }

    [[nodiscard]] std::shared_ptr<void> allocate_pinned(Index bytes) const override {
        return own(cudaFreeHost, [&](void** memory) { return cudaHostAlloc(memory, bytes, cudaHostAllocMapped); });
    }

    void copy(const void* source, void* destination, Index bytes) const override {
        queue_copy(source, destination, bytes);
        synchronize();
    }

    void zero(void* destination, Index bytes) const override {
        check(cudaMemsetAsync(destination, 0, bytes, cudaStreamPerThread));
        synchronize();
    }

    void queue_copy(const void* source, void* destination, Index bytes) const override {
        check(cudaMemcpyAsync(destination, source, bytes, cudaMemcpyDefault, cudaStreamPerThread));
    }

    void synchronize() const override { check(cudaStreamSynchronize(cudaStreamPerThread)); }

    [[nodiscard]] const TensorEngine& engine() const override { return loop_engine(); }

    [[nodiscard]] std::shared_ptr<const LoadedModule> load_module(const std::string& source) const override {
        return load_user_module(source);
    }

    [[nodiscard]] bool has_room_for(const TensorView& host) const override { return host.bytes() <= free_bytes() / 2; }

    // Data that would crowd out the arena goes to pinned host memory, which the gather reads over the bus.
    [[nodiscard]] Tensor make_resident(const Tensor& host) const override {
        if (has_room_for(host)) return Tensor::copy_of(host, host.type, Device::Cuda);

        const std::shared_ptr<void> pinned = allocate_pinned(host.bytes());
        lamina::copy(host, {pinned.get(), host.shape, host.type});
        TensorView mapped{nullptr, host.shape, host.type, Device::Cuda, host.layout};
        check(cudaHostGetDevicePointer(&mapped.data, pinned.get(), 0));
        return {mapped, pinned};
    }

    [[nodiscard]] std::shared_ptr<Context> make_context(const Execution& execution, Queue queue) const override {
        return std::make_shared<CudaContext>(execution, queue);
    }

protected:
    [[nodiscard]] std::string obstacle() const override { return gpu().obstacle; }
};

}  // namespace

const Gpu& gpu() {
    static const Gpu found = find_gpu();

    // CUDA keeps the choice for each thread.
    thread_local bool is_chosen = !found.obstacle.empty() || gpu_of_rank() == 0;
    if (!is_chosen) check(cudaSetDevice(gpu_of_rank()));
    is_chosen = true;
    return found;
}

std::unique_ptr<const Backend> make_backend() { return std::make_unique<CudaBackend>(); }

}  // namespace lamina::cuda
