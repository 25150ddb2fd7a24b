#pragma once

#include <lamina/cuda/runtime/handles.h>
#include <lamina/cuda/runtime/library_call.h>
#include <lamina/framework/device/backend.h>
#include <lamina/framework/kernel/plan_builder.h>

#include <map>
#include <mutex>
#include <optional>

namespace lamina::cuda {

/// A stream, and the library handles that work on it.
class CudaContext final : public Context {
public:
    CudaContext(const Execution& execution, Queue queue);

    static CudaContext& of(const PlanBuilder& plan) { return dynamic_cast<CudaContext&>(plan.context()); }

    [[nodiscard]] cudaStream_t stream() const { return stream_ ? stream_.get() : cudaStreamPerThread; }

    // Made on first use, since each takes a while.
    cublasLtHandle_t cublas();
    cudnnHandle_t cudnn();

    /// The library calls found so far, by problem; empty where the library has none.
    std::map<std::string, std::optional<LibraryCall>>& library_calls() { return library_calls_; }

    /// Records what `enqueue` puts on the stream as a graph, and returns what launches it.
    [[nodiscard]] std::function<void()> record(const std::function<void()>& enqueue) const;

    /// The device's time for what `enqueue` puts on the stream.
    [[nodiscard]] double milliseconds_of(const std::function<void()>& enqueue) const;

    void copy(const void* source, void* destination, Index bytes) override;
    void fill(void* destination, unsigned char byte, Index bytes) override;
    void synchronize() override;
    void drain() noexcept override;
    [[nodiscard]] Step make_step(Schedule& schedule, const SweepProgram& program) override;
    [[nodiscard]] Step make_step(const Gather& gather) override;
    [[nodiscard]] std::function<void()> capture(std::span<const Step> steps) override;
    [[nodiscard]] std::vector<double> time(std::span<const Step> steps) override;

private:
    /// Makes the work that is queued on `later` from now on wait for all that is on `earlier`.
    void order(cudaStream_t earlier, cudaStream_t later) const;

    Owned<cudaStream_t> stream_;
    Owned<cudaEvent_t> handover_;
    mutable std::mutex capture_;  // Other threads wait for this stream, which is illegal while it is being captured.
    Owned<cublasLtHandle_t> cublas_;
    Owned<cudnnHandle_t> cudnn_;
    std::map<std::string, std::optional<LibraryCall>> library_calls_;
};

}  // namespace lamina::cuda
