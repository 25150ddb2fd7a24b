#pragma once

#include <lamina/cuda/device/loop_arguments.cuh>
#include <lamina/cuda/kernels/loop_source.h>
#include <lamina/cuda/runtime/launch.h>

namespace lamina::cuda {

/// How a loop is spread over the GPU. Working this out needs no GPU and allocates nothing.
class LoopLaunch {
public:
    struct Pass {
        LoopVariant variant;
        Extent grid;
        Extent block;
        const void* kernel = nullptr;
    };

    /// The tensors of a plan need no memory yet, since it will be aligned.
    LoopLaunch(const strided::Loop& loop, Index multiprocessors);

    [[nodiscard]] std::span<const Pass> passes() const { return {passes_.data(), pass_count_}; }
    [[nodiscard]] Index scratch_bytes() const { return scratch_bytes_; }

    /// Takes on another loop as well, if both are small maps that one kernel can run and there is room for it.
    bool join(const LoopLaunch& other);

    void load_kernels();

    /// `loops` are those that this was made for.
    void enqueue(std::span<const strided::Loop> loops, void* scratch, cudaStream_t stream) const;

private:
    void plan_map(const strided::Loop& loop, LoopVariant variant);
    void plan_transpose(const strided::Loop& loop, LoopVariant variant);
    void plan_fold(const strided::Loop& loop, LoopVariant variant, Index multiprocessors);

    std::array<LoopArguments, 4> arguments_;  ///< For each loop. A kernel takes no more than 4 KiB.
    std::array<Pass, 2> passes_{};
    size_t pass_count_ = 0;
    Index scratch_bytes_ = 0;
};

}  // namespace lamina::cuda
