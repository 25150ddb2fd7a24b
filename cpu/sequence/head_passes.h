#pragma once

// Attention, a head at a time. A block of keys and values is packed once, and blocks of queries then pass it.

#include <lamina/cpu/product/product.h>
#include <lamina/operators/transformer/attention_blocks.h>

namespace lamina::cpu {

struct HeadPasses {
    const AttentionBatch& batch;
    Format format;
    float* memory;  ///< For the calling thread alone.

    [[nodiscard]] static Index memory_size(const AttentionMap& map);

    void forward(int sample, int head) const;

    /// For all the heads that share those keys and values. Overwrites their columns of the deltas.
    void backward(int sample, int key_head, const TensorView& output_delta,
                  const std::array<TensorRef, 3>& deltas) const;
};

}  // namespace lamina::cpu
