#pragma once

// The two passes of PoolBase, compiled for one geometry. A thread takes one pack of channels. `Pool` supplies: the
// types T and Winner; geometry(); lanes; packs in a pixel; is_max, reverses, counts_padding and ignores_nan; splits,
// the number of threads, along y, that share a large window; and tile(), the cells of the image that one thread writes,
// in each of so many samples.

#include <lamina/cuda/device/pack.cuh>
#include <lamina/operators/window/window_map.h>

using lamina::WindowAxis;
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

/// Two 16-bit floats in a word. From Hopper on, one instruction compares both.
template <class T>
struct Pair {
    static constexpr bool exists = false;
};

#if __CUDA_ARCH__ >= 900
#define LAMINA_PAIR(T, TYPE)                                                                        \
    template <>                                                                                     \
    struct Pair<T> {                                                                                \
        static constexpr bool exists = true;                                                        \
        /* Raises `best` to `seen`, and returns a mask of the halves in which `seen` is greater. */ \
        template <bool ignores_nan>                                                                 \
        static unsigned raise(unsigned& best, unsigned seen) {                                      \
            unsigned mask;                                                                          \
            asm("set.gt.u32." TYPE " %0, %1, %2;" : "=r"(mask) : "r"(seen), "r"(best));             \
            if constexpr (ignores_nan)                                                              \
                asm("max." TYPE " %0, %0, %1;" : "+r"(best) : "r"(seen));                           \
            else                                                                                    \
                asm("max.NaN." TYPE " %0, %0, %1;" : "+r"(best) : "r"(seen));                       \
            return mask;                                                                            \
        }                                                                                           \
    };
LAMINA_PAIR(BFloat16, "bf16x2")
LAMINA_PAIR(Float16, "f16x2")
#endif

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
__global__ void __launch_bounds__(block_size) pool_reduce(const typename Pool::T* image, typename Pool::T* pooled,
                                                          typename Pool::Winner* winners, unsigned packs) {
    using T = typename Pool::T;
    constexpr WindowGeometry geometry = Pool::geometry();
    constexpr int lanes = Pool::lanes;
    constexpr int taps = geometry.taps();
    constexpr int turns = (taps - 1) / Pool::splits + 1;
    const unsigned index = min(thread_index(), packs - 1);
    const Position<geometry.planes.output, geometry.rows.output, geometry.columns.output, Pool::packs> at(index);

    wait_for_earlier_steps();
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
            visit(seen, window.tap_number(taken), number < taps && taken == wanted);
        }
    };

    constexpr int unrolling = turns <= 27 ? turns : 4;
    if constexpr (finds_winners<Pool> && Pair<T>::exists && lanes % 2 == 0 && taps <= 0x10000) {
        using Pairs = Pack<unsigned, lanes / 2>;
        Pack<T, lanes> floats;
        unrolled<lanes>([&](int lane) { floats.set(lane, -infinity()); });
        auto best = __builtin_bit_cast(Pairs, floats);
        unsigned best_taps[lanes / 2];
        unrolled<lanes / 2>([&](int i) { best_taps[i] = first_tap * 0x10001U; });
        for_each_tap.template operator()<unrolling>([&](const Pack<T, lanes>& seen, int tap, bool) {
            const auto pairs = __builtin_bit_cast(Pairs, seen);
            unrolled<lanes / 2>([&](int i) {
                const unsigned wins = Pair<T>::template raise<Pool::ignores_nan>(best.values[i], pairs.values[i]);
                best_taps[i] = (wins & tap * 0x10001U) | (~wins & best_taps[i]);
            });
        });
        floats = __builtin_bit_cast(decltype(floats), best);
        unrolled<lanes>([&](int lane) {
            value[lane] = floats[lane];
            winner[lane] = best_taps[lane / 2] >> lane % 2 * 16 & 0xffff;
        });
    } else {
        for_each_tap.template operator()<unrolling>([&](const Pack<T, lanes>& seen, int tap, bool inside) {
            unrolled<lanes>([&](int lane) {
                if constexpr (finds_winners<Pool>) {
                    winner[lane] = seen[lane] > value[lane] ? tap : winner[lane];
                    value[lane] =
                        Pool::ignores_nan ? fmaxf(value[lane], seen[lane]) : max_or_nan(value[lane], seen[lane]);
                } else {
                    value[lane] += inside && (!Pool::is_max || positions.values[lane] == tap) ? seen[lane] : 0;
                }
            });
        });
    }

    // NaN is rare, and cheaper to look for again than to watch for.
    float any = 0;
    unrolled<lanes>([&](int lane) { any = max_or_nan(any, value[lane]); });
    if (finds_winners<Pool> && !Pool::ignores_nan && isnan(any)) {
        unrolled<lanes>([&](int lane) { winner[lane] = isnan(value[lane]) ? 0 : winner[lane]; });
        for_each_tap.template operator()<1>([&](const Pack<T, lanes>& seen, int tap, bool) {
            unrolled<lanes>(
                [&](int lane) { winner[lane] = isnan(seen[lane]) ? max(tap, winner[lane]) : winner[lane]; });
        });
    }

    if constexpr (Pool::splits > 1) join_splits<Pool>(value, winner);
    if (threadIdx.y != 0 || thread_index() >= packs) return;

    const float scale = Pool::is_max ? 1 : share_in_average<Pool>(at.cell);
    Pack<float, lanes> result;
    unrolled<lanes>([&](int lane) {
        result.set(lane, value[lane] * scale);
        positions.values[lane] = winner[lane];
    });
    store(pooled, index, rounded<T>(result));
    if (finds_winners<Pool> && winners) store(winners, index, positions);
}

/// One axis of a tile of the image: either one cell or one stride long. In the latter case every tile lies alike among
/// its windows, so the compiler knows which tap reads which cell.
struct TiledAxis {
    WindowAxis axis;
    int cells;

    constexpr int tiles() const { return (axis.input - 1) / cells + 1; }
    constexpr int windows() const {
        return cells == 1 ? axis.most_covering() : behind() + 1 + (axis.before + cells - 1) / cells;
    }

    /// This may lie outside the output.
    constexpr int first_window(int tile) const {
        return cells == 1 ? axis.outputs_covering(tile).begin : tile - behind();
    }

    constexpr bool has_window(int window) const { return window >= 0 && window < axis.output; }
    constexpr int nearest_window(int window) const {
        return lamina::at_most(lamina::at_least(window, 0), axis.output - 1);
    }
    constexpr bool has_tap(int window, int tap) const {
        return tap >= 0 && tap < (axis.adaptive ? axis.taps(window).end : axis.size);
    }

    constexpr int behind() const { return (axis.size - 1 - axis.before) / cells; }
};

/// Each cell gathers from the windows that cover it, so nothing is cleared first and nothing is added atomically.
template <class Pool>
__global__ void __launch_bounds__(block_size)
    pool_spread(const typename Pool::T* pooled, const typename Pool::Winner* winners, typename Pool::T* image,
                unsigned packs) {
    constexpr WindowGeometry geometry = Pool::geometry();
    constexpr int lanes = Pool::lanes;
    constexpr WindowCell tile = Pool::tile();
    constexpr int cells = tile.plane * tile.row * tile.column;
    constexpr TiledAxis planes{geometry.planes, tile.plane};
    constexpr TiledAxis rows{geometry.rows, tile.row};
    constexpr TiledAxis columns{geometry.columns, tile.column};
    constexpr int windows = planes.windows() * rows.windows() * columns.windows();
    wait_for_earlier_steps();
    if (thread_index() >= packs) return;

    const Position<planes.tiles(), rows.tiles(), columns.tiles(), Pool::packs> at(thread_index());
    const auto cell_numbered = [&](int number) {
        constexpr WindowCell size = Pool::tile();
        const auto [plane, row, column] = WindowCell::numbered(number, size.row, size.column);
        return WindowCell{at.cell.plane * size.plane + plane, at.cell.row * size.row + row,
                          at.cell.column * size.column + column};
    };

    const unsigned first_sample = at.sample * Pool::samples;
    Pack<float, lanes> value[Pool::samples][cells] = {};
#pragma unroll(windows <= 9 ? windows : 1)
    for (int turn = 0; turn < windows; ++turn) {
        const WindowCell step = WindowCell::numbered(turn, rows.windows(), columns.windows());
        const WindowCell window{planes.first_window(at.cell.plane) + step.plane,
                                rows.first_window(at.cell.row) + step.row,
                                columns.first_window(at.cell.column) + step.column};
        const bool exists =
            planes.has_window(window.plane) && rows.has_window(window.row) && columns.has_window(window.column);

        const auto covers = [&](WindowCell tap) {
            return planes.has_tap(window.plane, tap.plane) && rows.has_tap(window.row, tap.row) &&
                   columns.has_tap(window.column, tap.column);
        };
        if (cells == 1 && !(exists && covers(geometry.tap_at(window, at.cell)))) continue;

        // A window beyond the output reads the nearest one instead, so that no load waits on a branch.
        const WindowCell nearest{planes.nearest_window(window.plane), rows.nearest_window(window.row),
                                 columns.nearest_window(window.column)};
        const float share = Pool::is_max ? 1 : share_in_average<Pool>(nearest);

#pragma unroll
        for (int sample = 0; sample < Pool::samples; ++sample) {
            const unsigned index = geometry.output_pixel(first_sample + sample, nearest) * Pool::packs + at.pack;
            const auto arriving = load<lanes>(pooled, index);
            Pack<typename Pool::Winner, lanes> positions{};
            if constexpr (Pool::is_max) positions = load<lanes>(winners, index);

#pragma unroll
            for (int cell = 0; cell < cells; ++cell) {
                const WindowCell tap = geometry.tap_at(window, cell_numbered(cell));
                if (!covers(tap)) continue;
                const int number = exists ? geometry.tap_number(tap) : -1;
                unrolled<lanes>([&](int lane) {
                    float& total = value[sample][cell].values[lane];
                    if (Pool::is_max ? positions.values[lane] == number : exists)
                        total = Pool::is_max && Pool::reverses ? arriving[lane] : total + arriving[lane] * share;
                });
            }
        }
    }

#pragma unroll
    for (int number = 0; number < cells; ++number) {
        const WindowCell cell = cell_numbered(number);
        if (cell.plane >= planes.axis.input || cell.row >= rows.axis.input || cell.column >= columns.axis.input)
            continue;
#pragma unroll
        for (int sample = 0; sample < Pool::samples; ++sample)
            store(image, geometry.input_pixel(first_sample + sample, cell) * Pool::packs + at.pack,
                  rounded<typename Pool::T>(value[sample][number]));
    }
}
