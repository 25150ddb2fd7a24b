#pragma once

// Attention on the CPU, one block of scores at a time. A block stays in the cache from its product to its last use.

#include <lamina/framework/tensor/tensor.h>
#include <lamina/operators/transformer/attention_map.h>

namespace lamina {

struct AttentionBatch {
    AttentionMap map;
    std::array<TensorRef, 3> operands{};  ///< What holds the queries, the keys and the values.
    TensorRef lengths = nullptr;
    TensorRef output = nullptr;
    TensorRef log_totals = nullptr;
    TensorRef random_state = nullptr;
    unsigned label = 0;
    int first_sample = 0;    ///< Among those of a shared batch, for dropout.
    int first_position = 0;  ///< That of the first query.
};

/// Copies the keys and the values, which are the last columns of each row.
void append_to_cache(const TensorView& packed, const TensorView& cache, Index first_position);

void attend(const AttentionBatch& batch);

/// Overwrites those of the operands' deltas that are not empty.
void attend_backward(const AttentionBatch& batch, const TensorView& output_delta,
                     const std::array<TensorRef, 3>& deltas);

}  // namespace lamina
