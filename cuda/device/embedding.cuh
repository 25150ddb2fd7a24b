#pragma once

// Rows of a table, picked by token ids or by positions. Widths count packs.

#include <lamina/cuda/device/pack.cuh>

constexpr int padding_id = -1;

template <class T, int lanes, unsigned width>
__global__ void embed(const int* ids, const T* weight, T* rows, unsigned count, unsigned vocabulary) {
    const unsigned i = thread_index();
    wait_for_earlier_steps();
    if (i >= count * width) return;
    const int id = ids[i / width];
    Pack<T, lanes> pack;
    if (static_cast<unsigned>(id) < vocabulary)
        pack = load<lanes>(weight, id * width + i % width);
    else
        unrolled<lanes>([&](int lane) { pack.set(lane, id == padding_id ? 0 : nanf("")); });
    store(rows, i, pack);
}

/// A warp has a sample.
template <class = void>
__global__ void count_tokens(const int* ids, int* lengths, unsigned samples, int positions) {
    const unsigned sample = thread_index() / 32;
    wait_for_earlier_steps();
    if (sample >= samples) return;
    int length = 0;
    for (int i = threadIdx.x % 32; i < positions; i += 32)
        if (ids[sample * positions + i] != padding_id) length = i + 1;
    lengths[sample] = __reduce_max_sync(~0U, length);
}

template <int lanes>
__forceinline__ void add_atomically(float* sums, const Pack<float, lanes>& terms) {
#if __CUDA_ARCH__ >= 900
    if constexpr (lanes % 4 == 0)
        unrolled<lanes / 4>([&](int i) {
            atomicAdd(reinterpret_cast<float4*>(sums) + i,
                      {terms[4 * i], terms[4 * i + 1], terms[4 * i + 2], terms[4 * i + 3]});
        });
    else
#endif
        unrolled<lanes>([&](int i) { atomicAdd(sums + i, terms[i]); });
}

/// Sums the deltas of each id, into a table of its own for each chunk of `span` tokens.
///
/// A warp has one chunk, by y; one band of columns, by z; and the ids of one remainder, by x. Each sum so has one
/// thread, which adds in the order of the tokens. Atomic additions only spare it the wait for the old value.
template <class T, int lanes, unsigned width>
__global__ void __launch_bounds__(block_size)
    sum_by_id(const int* ids, const T* deltas, float* tables, unsigned count, unsigned span, unsigned vocabulary) {
    constexpr int looks = 4;
    constexpr int in_flight = 8;
    __shared__ uint2 all_found[block_size / 32][2 * looks * 32];  // Tokens and their ids.
    uint2* const found = all_found[threadIdx.x / 32];
    const unsigned lane = threadIdx.x % 32;
    const unsigned remainder = thread_index() / 32;
    const unsigned divisor = gridDim.x * (block_size / 32);  // A power of two.
    const unsigned column = blockIdx.z * 32 + lane;
    float* const table = tables + blockIdx.y * vocabulary * width * lanes;

    wait_for_earlier_steps();
    if (remainder >= vocabulary) return;
    for (unsigned id = remainder; id < vocabulary && divisor < vocabulary && column < width; id += divisor)
        store(table, id * width + column, Pack<float, lanes>{});

    unsigned current = remainder;
    Pack<float, lanes> total{};
    const auto switch_to = [&](unsigned id) {
        const unsigned place = current * width + column;
        if (divisor >= vocabulary)
            store(table, place, total);
        else
            add_atomically(table + place * lanes, total);
        total = {};
        current = id;
    };

    const unsigned end = min(count, (blockIdx.y + 1) * span);
    for (unsigned first = blockIdx.y * span, waiting = 0; first < end; first += looks * 32) {
        unsigned seen[looks];
        unrolled<looks>(
            [&](int i) { seen[i] = first + i * 32 + lane < end ? ids[first + i * 32 + lane] : padding_id; });
        unrolled<looks>([&](int i) {
            const bool is_mine = seen[i] < vocabulary && (seen[i] & (divisor - 1)) == remainder;
            const unsigned finders = __ballot_sync(~0U, is_mine);
            if (is_mine) found[waiting + __popc(finders & ((1U << lane) - 1))] = {first + i * 32 + lane, seen[i]};
            waiting += __popc(finders);
        });
        if (waiting < looks * 32 && first + looks * 32 < end) continue;

        __syncwarp();
        for (unsigned next = 0; next < waiting && column < width; next += in_flight) {
            Pack<T, lanes> packs[in_flight];
            unrolled<in_flight>(
                [&](int i) { packs[i] = load<lanes>(deltas, found[min(next + i, waiting - 1)].x * width + column); });
            unrolled<in_flight>([&](int i) {
                if (next + i >= waiting) return;
                if (found[next + i].y != current) switch_to(found[next + i].y);
                unrolled<lanes>([&](int k) { total.values[k] += packs[i][k]; });
            });
        }
        __syncwarp();
        waiting = 0;
    }
    if (column < width) switch_to(0);
}

template <class T>
__global__ void sum_tables(const float* tables, T* gradient, unsigned size, unsigned count) {
    const unsigned i = thread_index();
    wait_for_earlier_steps();
    if (i >= size) return;
    float total = 0;
#pragma unroll 16
    for (unsigned table = 0; table < count; ++table) total += tables[table * size + i];
    gradient[i] = static_cast<T>(total);
}

/// Where the rows of a batch stand in their sequences.
struct Positions {
    const int* first;  ///< Null for 0.
    unsigned rows;
    unsigned length;

    unsigned of(unsigned row) const { return (first ? *first : 0) + row % length; }
};

template <class T, int lanes, unsigned width>
__global__ void add_positions(const T* x, const float* table, T* y, const Positions positions) {
    const unsigned i = thread_index();
    wait_for_earlier_steps();
    if (i >= positions.rows * width) return;
    const Pack<T, lanes> values = load<lanes>(x, i);
    Pack<float, lanes> result = load<lanes>(table, positions.of(i / width) * width + i % width);
    unrolled<lanes>([&](int lane) { result.values[lane] += values[lane]; });
    store(y, i, rounded<T>(result));
}

/// A thread has a pack from each half of a head, so that `y` may be `x`.
template <class T, int lanes, unsigned half>
__global__ void turn_heads(const T* x, const float* table, T* y, const Positions positions, unsigned heads,
                           unsigned turned_heads, float sense) {
    const unsigned head = thread_index() / half;
    const unsigned pack = thread_index() % half;
    const bool is_turned = head % heads < turned_heads;
    wait_for_earlier_steps();
    if (head >= positions.rows * heads || (!is_turned && x == y)) return;

    const unsigned first = 2 * half * head + pack;
    const unsigned angle = 2 * half * positions.of(head / heads) + pack;
    const Pack<T, lanes> a = load<lanes>(x, first);
    const Pack<T, lanes> b = load<lanes>(x, first + half);
    const Pack<float, lanes> sines = load<lanes>(table, angle);
    const Pack<float, lanes> cosines = load<lanes>(table, angle + half);
    Pack<float, lanes> low, high;
    unrolled<lanes>([&](int lane) {
        low.set(lane, a[lane] * cosines[lane] - b[lane] * sense * sines[lane]);
        high.set(lane, b[lane] * cosines[lane] + a[lane] * sense * sines[lane]);
    });
    store(y, first, is_turned ? rounded<T>(low) : a);
    store(y, first + half, is_turned ? rounded<T>(high) : b);
}
