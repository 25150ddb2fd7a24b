#pragma once

// Work that a kernel has cut into parts itself, and the sums that those keep apart.

#include <lamina/framework/core/index.h>

#include <algorithm>

namespace lamina::cpu {

/// The cost, for `parallel_for`, of a part that is known to be worth a thread.
inline constexpr Index part_cost = Index{1} << 20;

/// How many running sums an epilogue keeps for a part of so many rows. One over them all would lose digits.
inline constexpr Index rows_in_sum = 2048;
constexpr Index sums_for(Index rows) { return std::clamp<Index>(rows / rows_in_sum, 1, 32); }

/// Adds `count` floats from each of some parts, which lie `pitch` apart, in their order.
inline void add_parts(float* total, Index count, const float* first, Index parts = 1, Index pitch = 0) {
    for (Index part = 0; part < parts; ++part) {
        const float* const terms = first + part * pitch;
#pragma omp simd
        for (Index i = 0; i < count; ++i) total[i] += terms[i];
    }
}

}  // namespace lamina::cpu
