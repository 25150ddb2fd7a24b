#pragma once

// A sweep on its own. A thread keeps to one pack of channels, chosen by x, and walks through the rows, divided by y. So
// its per-channel values and sums stay in registers.

#include <lamina/cuda/device/ending.cuh>

/// The pack at which the first row to be taken starts, and the distance to the next, which may be negative.
struct RowOrder {
    unsigned first;
    int pitch;
};

template <class Formulas>
__forceinline__ void sweep_rows(const Formulas& formulas, unsigned rows, RowOrder order,
                                Sums<Formulas::sum_count, Formulas::lanes>& sums) {
    // Enough loads in flight to cover the latency of memory, and no more than the registers hold.
    constexpr int depth = Formulas::load_count <= 2 ? 4 : Formulas::load_count <= 4 ? 2 : 1;
    const Channels channels(formulas, thread_index());

    const auto index = [&](unsigned row) { return order.first + row * order.pitch + thread_index(); };
    for (unsigned first = blockIdx.y * blockDim.y * depth; first < rows; first += gridDim.y * blockDim.y * depth) {
        const auto row = [&](int i) { return first + i * blockDim.y + threadIdx.y; };
        typename Formulas::Packs packs[depth];
        unrolled<depth>([&](int i) {
            if (row(i) < rows) packs[i] = formulas.read(index(row(i)));
        });
        unrolled<depth>([&](int i) {
            if (row(i) < rows) formulas.compute(index(row(i)), packs[i], channels.lanes, sums);
        });
    }
}

template <class Formulas>
__global__ void __launch_bounds__(block_size)
    sweep(const Formulas formulas, unsigned rows, unsigned packs_in_row, const RowOrder order, const Meeting meeting) {
    wait_for_earlier_steps();
    Sums<Formulas::sum_count, Formulas::lanes> sums;
    if (thread_index() < packs_in_row) sweep_rows(formulas, rows, order, sums);

    if constexpr (Formulas::has_ending) {
        __shared__ __align__(16) float shared[1 + Formulas::sum_count * Formulas::lanes * block_size];
        const auto barrier = [] { __syncthreads(); };
        const Crew<decltype(barrier)> crew{threadIdx.x, blockDim.x, threadIdx.y, blockDim.y, packs_in_row, barrier};
        Ending<Formulas, decltype(barrier)>(crew, shared, sums).run(formulas, meeting);
    }
}
