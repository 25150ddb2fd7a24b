#pragma once

// The frame of every sweep; the formulas are generated. A thread keeps to one pack of channels, chosen by x, and walks
// down the rows, divided by y. So its per-channel values and sums stay in registers.

#include <lamina/cuda/device/pack.cuh>
#include <lamina/framework/core/random.h>

/// With `one_channel`, a row is a single pack whose lanes all belong to that channel.
template <int lanes, int sum_count, bool one_channel>
class Sweep {
public:
    Sweep(unsigned rows, unsigned packs_in_row) : rows_(rows), packs_in_row_(packs_in_row) {}

    /// Threads beyond the last channel take the first, and write nothing.
    unsigned channel(int lane) const { return one_channel || !active() ? 0 : thread_index() * lanes + lane; }

    void add(int sum, int lane, float value) { sums_[sum][lane] += value; }

    /// Reads `depth` rows before it computes any, to keep that many loads in flight.
    template <int depth, class Read, class Compute>
    __forceinline__ void for_each_pack(const Read& read, const Compute& compute) const {
        if (!active()) return;
        const unsigned stride = gridDim.y * blockDim.y;
        const auto index = [&](unsigned row) { return row * packs_in_row_ + thread_index(); };

        unsigned row = blockIdx.y * blockDim.y + threadIdx.y;
        for (; row + (depth - 1) * stride < rows_; row += depth * stride) {
            decltype(read(0)) packs[depth];
            unrolled<depth>([&](int i) { packs[i] = read(index(row + i * stride)); });
            unrolled<depth>([&](int i) { compute(index(row + i * stride), packs[i]); });
        }
#pragma unroll 1
        for (; row < rows_; row += stride) compute(index(row), read(index(row)));
    }

    /// Calls `ending(lane)` once for each channel, when all its rows are done and `total` has its sums. The block that
    /// arrives last adds the others' partial sums in a fixed order, so the result does not depend on which it is.
    template <class Ending>
    __forceinline__ void finish(float* partial_sums, unsigned* arrivals, const Ending& ending) {
        fold_rows_of_block();
        if (gridDim.y > 1) {
            const auto slot = [&](unsigned block, int sum) {
                return (block * sum_count + sum) * packs_in_row_ + thread_index();
            };
            if (active() && threadIdx.y == 0)
                unrolled<sum_count>([&](int sum) { publish(partial_sums, slot(blockIdx.y, sum), sum); });
            if (!arrives_last(arrivals + blockIdx.x)) return;

            unrolled<sum_count>([&](int sum) { unrolled<lanes>([&](int lane) { sums_[sum][lane] = 0; }); });
#pragma unroll 4
            for (unsigned block = threadIdx.y; sum_count > 0 && active() && block < gridDim.y; block += blockDim.y)
                unrolled<sum_count>([&](int sum) { collect(partial_sums, slot(block, sum), sum); });
            fold_rows_of_block();
        }

        if (!active() || threadIdx.y != 0) return;
        if (one_channel)
            unrolled<sum_count>(
                [&](int sum) { unrolled<lanes - 1>([&](int lane) { add(sum, 0, sums_[sum][lane + 1]); }); });
        unrolled<one_channel ? 1 : lanes>(ending);
    }

    float total(int sum, int lane) const { return sums_[sum][lane]; }

private:
    bool active() const { return thread_index() < packs_in_row_; }

    void publish(float* partial_sums, unsigned slot, int sum) const {
        Pack<float, lanes> pack;
        unrolled<lanes>([&](int lane) { pack.set(lane, sums_[sum][lane]); });
        store(partial_sums, slot, pack);
    }

    void collect(const float* partial_sums, unsigned slot, int sum) {
        const Pack<float, lanes> pack = load<lanes>(partial_sums, slot);
        unrolled<lanes>([&](int lane) { add(sum, lane, pack[lane]); });
    }

    // The counter wraps to zero with the last arrival, ready for the next launch.
    static bool arrives_last(unsigned* arrivals) {
        __threadfence();
        __syncthreads();
        const bool leads = threadIdx.x == 0 && threadIdx.y == 0;
        const bool last = __syncthreads_or(leads && atomicInc(arrivals, gridDim.y - 1) == gridDim.y - 1);
        if (last) __threadfence();
        return last;
    }

    /// Leaves the block's sums with the threads of its first row. Every thread has finished its rows when this returns.
    __forceinline__ void fold_rows_of_block() {
        __shared__ float shared[sum_count > 0 ? sum_count : 1][lanes][block_size];
        const unsigned thread = threadIdx.y * blockDim.x + threadIdx.x;
        __syncthreads();
        for (unsigned rows = blockDim.y; sum_count > 0 && rows > 1; rows -= rows / 2) {
            const unsigned kept = rows - rows / 2;
            const auto each = [&](const auto& action) {
                unrolled<sum_count>([&](int sum) { unrolled<lanes>([&](int lane) { action(sum, lane); }); });
            };
            if (threadIdx.y >= kept && threadIdx.y < rows)
                each([&](int sum, int lane) { shared[sum][lane][thread] = sums_[sum][lane]; });
            __syncthreads();
            if (threadIdx.y < rows / 2)
                each([&](int sum, int lane) { add(sum, lane, shared[sum][lane][thread + kept * blockDim.x]); });
        }
    }

    unsigned rows_;
    unsigned packs_in_row_;
    float sums_[sum_count > 0 ? sum_count : 1][lanes] = {};
};
