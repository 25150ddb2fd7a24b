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

    void load_kernels();

    /// `loop` is the one that this was made for.
    void enqueue(const strided::Loop& loop, void* scratch, cudaStream_t stream) const;

private:
    void plan_map(const strided::Loop& loop, LoopVariant variant);
    void plan_transpose(const strided::Loop& loop, LoopVariant variant);
    void plan_fold(const strided::Loop& loop, LoopVariant variant, Index multiprocessors);

    LoopArguments arguments_;
    std::array<Pass, 2> passes_{};
    size_t pass_count_ = 0;
    Index scratch_bytes_ = 0;
};

}  // namespace lamina::cuda
