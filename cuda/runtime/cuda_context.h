#pragma once

#include <lamina/cuda/runtime/handles.h>
#include <lamina/cuda/runtime/library_call.h>
#include <lamina/framework/plan/plan_builder.h>

#include <map>
#include <optional>

namespace lamina::cuda {

/// A stream, and the library handles that work on it.
class CudaContext final : public Context {
public:
    explicit CudaContext(const Execution& execution);

    static CudaContext& of(const PlanBuilder& plan) { return dynamic_cast<CudaContext&>(plan.context()); }

    [[nodiscard]] cudaStream_t stream() const { return stream_.get(); }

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
    Owned<cudaStream_t> stream_;
    Owned<cublasLtHandle_t> cublas_;
    Owned<cudnnHandle_t> cudnn_;
    std::map<std::string, std::optional<LibraryCall>> library_calls_;
};

}  // namespace lamina::cuda
