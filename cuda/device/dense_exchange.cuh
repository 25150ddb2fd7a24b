#pragma once

// What the blocks that train a dense network hand one another through the second-level cache.
//
// The batch is padded with zeros to groups of 8 rows. Everything is stored as the tensor cores take it, so that a warp
// moves a whole fragment with one access. A matrix of weights is laid out as [fragment along the depth][tile of units].

#include <lamina/cuda/device/dense_layers.cuh>
#include <lamina/cuda/device/row_team.cuh>

namespace dense {

constexpr int group_rows = 8;

template <class T>
constexpr int fragments_in_tile = fragment_side / fragment_depth<T>;

/// Of the block's first `block_size` threads. One more warp runs errands.
inline void synchronize_workers() { asm volatile("bar.sync 1, %0;" ::"n"(block_size) : "memory"); }

/// Counts the parties that have finished their part of a step.
struct Handover {
    unsigned* count;
    unsigned parties;

    __forceinline__ void signal() const {
        asm volatile("red.release.gpu.global.add.u32 [%0], 1;" ::"l"(count) : "memory");
    }

    __forceinline__ void wait(unsigned step) const {
        for (unsigned seen = 0; seen < (step + 1) * parties;)
            asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(seen) : "l"(count) : "memory");
    }

    __forceinline__ void signal_for_workers() const {
        synchronize_workers();
        if (threadIdx.x == 0) signal();
    }

    __forceinline__ void wait_for_workers(unsigned step) const {
        if (threadIdx.x == 0) wait(step);
        synchronize_workers();
    }
};

/// Calls `use(read(i))` for i from `first` up to `end`, with several reads in flight. Past the end it uses zeros.
template <int at_once, class Read, class Use>
__forceinline__ void read_each(unsigned first, unsigned end, unsigned stride, const Read& read, const Use& use) {
    for (; first < end; first += at_once * stride) {
        decltype(read(0)) values[at_once] = {};
        unrolled<at_once>([&](int i) {
            if (first + i * stride < end) values[i] = read(first + i * stride);
        });
        unrolled<at_once>([&](int i) { use(values[i]); });
    }
}

/// A thread's share of a tile of units in a group of rows.
template <class T>
using Quad = Pack<T, 4>;

inline int unit_in_tile(int n) { return warp_lane() / 4 + n / 2 * 8; }
inline int row_in_group(int n) { return warp_lane() % 4 * 2 + n % 2; }

template <class T, int lanes>
__forceinline__ Pack<T, lanes> as_operand(const Pack<float, lanes>& values) {
    Pack<T, lanes> operand = rounded<T>(values);
    if constexpr (sizeof(T) == 4)
        unrolled<lanes>([&](int n) {
            unsigned bits;
            asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(values[n]));
            operand.set(n, __uint_as_float(bits));
        });
    return operand;
}

/// A lane's share of a fragment.
using Share = Pack<unsigned, 4>;

/// Where element (i, k) of a tile of weights lies among its fragments.
template <class T>
__forceinline__ int place_in_tile(int i, int k) {
    constexpr int cell = cell_lanes<T>, word = cell / 4;
    const int lane = i % 8 * 4 + k % cell / word;
    return (k / fragment_depth<T> * 32 + lane) * cell + (i / 8 + k / cell % 2 * 2) * word + k % word;
}

/// A layer's weights, and where its share of the exchange starts.
struct Matrix {
    const void* values;
    unsigned units;
    unsigned inputs;
    unsigned parameter;  ///< Among those that the rule updates.
    unsigned forward;    ///< In fragments of `weights`, like `backward`, which the first layer lacks.
    unsigned backward;
    unsigned activations;  ///< Its inputs; in tiles of `quads`, like `deltas`.
    unsigned deltas;
    unsigned sums;  ///< Of its pointwise operators, in units of `sums`.
    unsigned first_job;
};

/// A parameter with a value for each unit.
struct Vector {
    unsigned units;
    unsigned parameter;
    unsigned sums;
    unsigned first_job;
};

struct alignas(8) Score {
    float loss;
    float hits;

    __forceinline__ Score summed_in_warp() const { return {team_sum(loss), team_sum(hits)}; }
};

/// What later steps write before this one has ended is there several times, for steps to take in turn: the network's
/// inputs and the rules' settings twice, and the scores three times.
struct Exchange {
    Handover weights_ready;
    Handover rows_done;
    Share* weights;    ///< [fragment][lane]
    void* quads;       ///< [tile][group][lane]
    float4* sums;      ///< [slice][unit], each in four parts.
    Score* scores;     ///< [turn][slice]
    void* settings;    ///< [turn]
    float* penalties;  ///< [sum][block][warp]

    unsigned batch;
    unsigned groups;
    unsigned slices;  ///< Of the batch; a block takes one at a time.
    unsigned row_blocks;
    unsigned summed_units;
    unsigned matrix_jobs;
    unsigned jobs;

    __forceinline__ Score* scores_of(unsigned step) const { return scores + step % 3 * slices; }
};

}  // namespace dense
