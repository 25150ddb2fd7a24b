#pragma once

// Pooling, compiled for one geometry. A thread takes one pack of channels of one pixel. `Pool` supplies:
// the types T and Winner; rows() and columns(); lanes; packs in a pixel; is_max; counts_padding; and splits, the number
// of threads, along y, that share a large window.

#include <lamina/cuda/device/pack.cuh>
#include <lamina/operators/window/window_axis.h>

using lamina::Interval;
using lamina::WindowAxis;

template <int height, int width, int packs>
struct Position {
    explicit Position(unsigned index)
        : pack(index % packs),
          column(index / packs % width),
          row(index / packs / width % height),
          sample(index / packs / width / height) {}

    /// The index of this sample's and pack's pixel in an image of another size.
    template <int other_height, int other_width>
    unsigned index_in(int other_row, int other_column) const {
        return ((sample * other_height + other_row) * other_width + other_column) * packs + pack;
    }

    unsigned pack;
    int column;
    int row;
    unsigned sample;
};

inline int clamp_below(int value, int end) { return min(max(value, 0), end - 1); }

inline float max_or_nan(float a, float b) {
    float larger;
    asm("max.NaN.f32 %0, %1, %2;" : "=f"(larger) : "f"(a), "f"(b));
    return larger;
}

template <class Pool>
float divisor(int row, int column) {
    return static_cast<float>(Pool::rows().divisor(row, Pool::counts_padding) *
                              Pool::columns().divisor(column, Pool::counts_padding));
}

/// Joins what the threads that share a window have found, in those with y = 0.
template <class Pool>
__forceinline__ void join_splits(float (&value)[Pool::lanes], int (&winner)[Pool::lanes]) {
    __shared__ float values[Pool::lanes][block_size];
    __shared__ int winners[Pool::lanes][block_size];
    const unsigned thread = threadIdx.y * blockDim.x + threadIdx.x;
    for (unsigned kept = Pool::splits / 2; kept > 0; kept /= 2) {
        if (threadIdx.y >= kept && threadIdx.y < 2 * kept)
            unrolled<Pool::lanes>([&](int lane) {
                values[lane][thread] = value[lane];
                winners[lane][thread] = winner[lane];
            });
        __syncthreads();
        if (threadIdx.y >= kept) continue;
        unrolled<Pool::lanes>([&](int lane) {
            const float other = values[lane][thread + kept * blockDim.x];
            const int tap = winners[lane][thread + kept * blockDim.x];
            const bool wins = isnan(other) ? !isnan(value[lane]) || tap > winner[lane]
                                           : other > value[lane] || (other == value[lane] && tap < winner[lane]);
            value[lane] = !Pool::is_max ? value[lane] + other : wins ? other : value[lane];
            winner[lane] = wins ? tap : winner[lane];
        });
    }
}

/// `winners` may be null.
template <class Pool>
__global__ void __launch_bounds__(block_size)
    pool_forward(const typename Pool::T* __restrict__ x, typename Pool::T* __restrict__ y,
                 typename Pool::Winner* __restrict__ winners, unsigned packs) {
    constexpr WindowAxis rows = Pool::rows();
    constexpr WindowAxis columns = Pool::columns();
    constexpr int lanes = Pool::lanes;
    constexpr int taps = rows.size * columns.size;
    constexpr int turns = (taps - 1) / Pool::splits + 1;
    const Position<rows.output, columns.output, Pool::packs> at(min(thread_index(), packs - 1));

    float value[lanes];
    int winner[lanes];
    unrolled<lanes>([&](int lane) {
        value[lane] = Pool::is_max ? -infinity() : 0;
        winner[lane] = rows.taps(at.row).begin * columns.size + columns.taps(at.column).begin;
    });

    // A tap in the padding reads the nearest pixel instead, so that no load waits on a branch. That pixel is in the
    // window too, and seeing it twice changes neither the first maximum nor the last NaN.
    const auto for_each_tap = [&]<int unrolling>(const auto& visit) {
#pragma unroll unrolling
        for (int turn = 0; turn < turns; ++turn) {
            const unsigned wanted = turn * Pool::splits + (Pool::splits > 1 ? threadIdx.y : 0);
            const unsigned tap = min(wanted, taps - 1U);
            const int wanted_row = rows.start(at.row) + static_cast<int>(tap / columns.size);
            const int wanted_column = columns.start(at.column) + static_cast<int>(tap % columns.size);
            const int row = clamp_below(wanted_row, rows.input);
            const int column = clamp_below(wanted_column, columns.input);
            const int taken = (row - rows.start(at.row)) * columns.size + column - columns.start(at.column);
            const bool inside = wanted < taps && row == wanted_row && column == wanted_column;
            const auto pixel = load<lanes>(x, at.template index_in<rows.input, columns.input>(row, column));
            unrolled<lanes>([&](int lane) { visit(lane, pixel[lane], taken, inside); });
        }
    };

    for_each_tap.template operator()<(turns <= 16 ? turns : 4)>([&](int lane, float seen, int tap, bool inside) {
        if constexpr (Pool::is_max) {
            winner[lane] = seen > value[lane] ? tap : winner[lane];
            value[lane] = max_or_nan(value[lane], seen);
        } else {
            value[lane] += inside ? seen : 0;
        }
    });

    // NaN is rare, and cheaper to look for again than to watch for.
    float any = 0;
    unrolled<lanes>([&](int lane) { any = max_or_nan(any, value[lane]); });
    if (Pool::is_max && isnan(any)) {
        unrolled<lanes>([&](int lane) { winner[lane] = isnan(value[lane]) ? 0 : winner[lane]; });
        for_each_tap.template operator()<1>([&](int lane, float seen, int tap, bool) {
            winner[lane] = isnan(seen) ? max(tap, winner[lane]) : winner[lane];
        });
    }

    if constexpr (Pool::splits > 1) join_splits<Pool>(value, winner);
    if (threadIdx.y != 0 || thread_index() >= packs) return;

    const float scale = Pool::is_max ? 1 : 1 / divisor<Pool>(at.row, at.column);
    Pack<typename Pool::T, lanes> pooled;
    Pack<typename Pool::Winner, lanes> positions;
    unrolled<lanes>([&](int lane) {
        pooled.set(lane, value[lane] * scale);
        positions.values[lane] = winner[lane];
    });
    store(y, thread_index(), pooled);
    if (Pool::is_max && winners) store(winners, thread_index(), positions);
}

/// Each input gathers from the windows that cover it, so nothing is cleared first and nothing is added atomically.
template <class Pool>
__global__ void __launch_bounds__(block_size)
    pool_backward(const typename Pool::T* __restrict__ dy, const typename Pool::Winner* __restrict__ winners,
                  typename Pool::T* __restrict__ dx, unsigned packs) {
    constexpr WindowAxis rows = Pool::rows();
    constexpr WindowAxis columns = Pool::columns();
    constexpr int lanes = Pool::lanes;
    constexpr int most_columns = (columns.size - 1) / columns.stride + 1;
    constexpr int most_windows = ((rows.size - 1) / rows.stride + 1) * most_columns;
    if (thread_index() >= packs) return;

    const Position<rows.input, columns.input, Pool::packs> at(thread_index());
    const Interval covering_rows = rows.outputs_covering(at.row);
    const Interval covering_columns = columns.outputs_covering(at.column);

    float delta[lanes] = {};
#pragma unroll(most_windows <= 9 ? most_windows : 1)
    for (int window = 0; window < most_windows; ++window) {
        const int row = covering_rows.begin + window / most_columns;
        const int column = covering_columns.begin + window % most_columns;
        if (row >= covering_rows.end || column >= covering_columns.end) continue;

        const unsigned index = at.template index_in<rows.output, columns.output>(row, column);
        const auto arriving = load<lanes>(dy, index);
        if constexpr (Pool::is_max) {
            const int tap = (at.row - rows.start(row)) * columns.size + at.column - columns.start(column);
            const auto positions = load<lanes>(winners, index);
            unrolled<lanes>([&](int lane) { delta[lane] += positions.values[lane] == tap ? arriving[lane] : 0; });
        } else {
            const float share = 1 / divisor<Pool>(row, column);
            unrolled<lanes>([&](int lane) { delta[lane] += arriving[lane] * share; });
        }
    }

    Pack<typename Pool::T, lanes> result;
    unrolled<lanes>([&](int lane) { result.set(lane, delta[lane]); });
    store(dx, thread_index(), result);
}
