#pragma once

// The two passes of PoolBase, compiled for one geometry. A thread takes one pack of channels of one pixel. `Pool`
// supplies: the types T and Winner; geometry(); lanes; packs in a pixel; is_max, reverses, counts_padding and
// ignores_nan; and splits, the number of threads, along y, that share a large window.

#include <lamina/cuda/device/pack.cuh>
#include <lamina/operators/window/window_map.h>

using lamina::Interval;
using lamina::WindowCell;
using lamina::WindowGeometry;

template <int depth, int height, int width, int packs>
struct Position {
    explicit Position(unsigned index)
        : pack(index % packs),
          cell{static_cast<int>(index / packs / width / height % depth),
               static_cast<int>(index / packs / width % height), static_cast<int>(index / packs % width)},
          sample(index / packs / width / height / depth) {}

    unsigned pack;
    WindowCell cell;
    unsigned sample;
};

inline float max_or_nan(float a, float b) {
    float larger;
    asm("max.NaN.f32 %0, %1, %2;" : "=f"(larger) : "f"(a), "f"(b));
    return larger;
}

/// Whether `pool_reduce` looks for the winners. Otherwise it sums: all of a window, or the one cell that is known to
/// win.
template <class Pool>
constexpr bool finds_winners = Pool::is_max && !Pool::reverses;

template <class Pool>
__forceinline__ float share_in_average(WindowCell pooled) {
    constexpr WindowGeometry geometry = Pool::geometry();
    return 1 / static_cast<float>(geometry.divisor(pooled, Pool::counts_padding));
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
            value[lane] = !finds_winners<Pool> ? value[lane] + other : wins ? other : value[lane];
            winner[lane] = wins ? tap : winner[lane];
        });
    }
}

/// `winners` may be null, unless they are given.
template <class Pool>
__global__ void __launch_bounds__(block_size)
    pool_reduce(const typename Pool::T* __restrict__ image, typename Pool::T* __restrict__ pooled,
                typename Pool::Winner* __restrict__ winners, unsigned packs) {
    constexpr WindowGeometry geometry = Pool::geometry();
    constexpr int lanes = Pool::lanes;
    constexpr int taps = geometry.taps();
    constexpr int turns = (taps - 1) / Pool::splits + 1;
    const unsigned index = min(thread_index(), packs - 1);
    const Position<geometry.planes.output, geometry.rows.output, geometry.columns.output, Pool::packs> at(index);

    float value[lanes];
    int winner[lanes];
    Pack<typename Pool::Winner, lanes> positions{};
    if constexpr (Pool::is_max && Pool::reverses) positions = load<lanes>(winners, index);
    const int first_tap =
        geometry.tap_number({geometry.planes.taps(at.cell.plane).begin, geometry.rows.taps(at.cell.row).begin,
                             geometry.columns.taps(at.cell.column).begin});
    unrolled<lanes>([&](int lane) {
        value[lane] = finds_winners<Pool> ? -infinity() : 0;
        winner[lane] = first_tap;
    });

    // A tap in the padding reads the nearest pixel instead, so that no load waits on a branch. That pixel is in the
    // window too, and seeing it twice changes neither the first maximum nor the last NaN.
    const auto for_each_tap = [&]<int unrolling>(const auto& visit) {
        constexpr WindowGeometry window = Pool::geometry();
#pragma unroll unrolling
        for (int turn = 0; turn < turns; ++turn) {
            const unsigned number = turn * Pool::splits + (Pool::splits > 1 ? threadIdx.y : 0);
            const WindowCell wanted = window.tap(min(number, taps - 1U));
            const WindowCell taken = window.nearest_tap(at.cell, wanted);
            const unsigned pixel = window.input_pixel(at.sample, window.input_at(at.cell, taken));
            const auto seen = load<lanes>(image, pixel * Pool::packs + at.pack);
            const int tap = window.tap_number(taken);
            const bool inside = number < taps && taken == wanted;
            unrolled<lanes>([&](int lane) { visit(lane, seen[lane], tap, inside); });
        }
    };

    for_each_tap.template operator()<(turns <= 27 ? turns : 4)>([&](int lane, float seen, int tap, bool inside) {
        if constexpr (finds_winners<Pool>) {
            winner[lane] = seen > value[lane] ? tap : winner[lane];
            value[lane] = Pool::ignores_nan ? fmaxf(value[lane], seen) : max_or_nan(value[lane], seen);
        } else {
            value[lane] += inside && (!Pool::is_max || positions.values[lane] == tap) ? seen : 0;
        }
    });

    // NaN is rare, and cheaper to look for again than to watch for.
    float any = 0;
    unrolled<lanes>([&](int lane) { any = max_or_nan(any, value[lane]); });
    if (finds_winners<Pool> && !Pool::ignores_nan && isnan(any)) {
        unrolled<lanes>([&](int lane) { winner[lane] = isnan(value[lane]) ? 0 : winner[lane]; });
        for_each_tap.template operator()<1>([&](int lane, float seen, int tap, bool) {
            winner[lane] = isnan(seen) ? max(tap, winner[lane]) : winner[lane];
        });
    }

    if constexpr (Pool::splits > 1) join_splits<Pool>(value, winner);
    if (threadIdx.y != 0 || thread_index() >= packs) return;

    const float scale = Pool::is_max ? 1 : share_in_average<Pool>(at.cell);
    Pack<typename Pool::T, lanes> result;
    unrolled<lanes>([&](int lane) {
        result.set(lane, value[lane] * scale);
        positions.values[lane] = winner[lane];
    });
    store(pooled, index, result);
    if (finds_winners<Pool> && winners) store(winners, index, positions);
}

/// Each cell gathers from the windows that cover it, so nothing is cleared first and nothing is added atomically.
template <class Pool>
__global__ void __launch_bounds__(block_size)
    pool_spread(const typename Pool::T* __restrict__ pooled, const typename Pool::Winner* __restrict__ winners,
                typename Pool::T* __restrict__ image, unsigned packs) {
    constexpr WindowGeometry geometry = Pool::geometry();
    constexpr int lanes = Pool::lanes;
    constexpr int most_rows = geometry.rows.most_covering();
    constexpr int most_columns = geometry.columns.most_covering();
    constexpr int most_windows = geometry.planes.most_covering() * most_rows * most_columns;
    if (thread_index() >= packs) return;

    const Position<geometry.planes.input, geometry.rows.input, geometry.columns.input, Pool::packs> at(thread_index());
    const Interval planes = geometry.planes.outputs_covering(at.cell.plane);
    const Interval rows = geometry.rows.outputs_covering(at.cell.row);
    const Interval columns = geometry.columns.outputs_covering(at.cell.column);

    float value[lanes] = {};
#pragma unroll(most_windows <= 9 ? most_windows : 1)
    for (int turn = 0; turn < most_windows; ++turn) {
        const WindowCell step = WindowCell::numbered(turn, most_rows, most_columns);
        const WindowCell window{planes.begin + step.plane, rows.begin + step.row, columns.begin + step.column};
        if (window.plane >= planes.end || window.row >= rows.end || window.column >= columns.end) continue;

        const unsigned index = geometry.output_pixel(at.sample, window) * Pool::packs + at.pack;
        const auto arriving = load<lanes>(pooled, index);
        if constexpr (Pool::is_max) {
            const int tap = geometry.tap_number(geometry.tap_at(window, at.cell));
            const auto positions = load<lanes>(winners, index);
            unrolled<lanes>([&](int lane) {
                const bool won = positions.values[lane] == tap;
                value[lane] =
                    Pool::reverses ? (won ? arriving[lane] : value[lane]) : value[lane] + (won ? arriving[lane] : 0);
            });
        } else {
            const float share = share_in_average<Pool>(window);
            unrolled<lanes>([&](int lane) { value[lane] += arriving[lane] * share; });
        }
    }

    Pack<typename Pool::T, lanes> result;
    unrolled<lanes>([&](int lane) { result.set(lane, value[lane]); });
    store(image, thread_index(), result);
}
