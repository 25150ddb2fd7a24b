#pragma once

// Pooling with a small window, and its reverse, as formulas that others can follow; see composed.cuh. `Pool` supplies
// the type T, geometry(), channels, is_max and counts_padding; and keeps_winners and keeps_inputs, which say what the
// backward pass needs.

#include <lamina/cuda/device/composed.cuh>
#include <lamina/operators/window/window_map.h>

using lamina::WindowCell;
using lamina::WindowGeometry;

inline float max_or_nan(float a, float b) {
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
}

/// Pools what `Chain` makes of an image.
template <class Pool, class Chain>
struct Pooling : PlainFormulas {
    using T = typename Pool::T;
    using Channel = typename Chain::Channel;
    static constexpr int lanes = Chain::lanes;
    static constexpr int packs = Pool::channels / lanes;
    static constexpr int load_count = Pool::geometry().taps();

    struct Packs {
        Pack<T, lanes> taps[load_count];
        WindowCell window;
    };

    __forceinline__ Channel channel(unsigned channel) const { return chain.channel(Chain::one_channel ? 0 : channel); }

    /// A tap in the padding reads the nearest pixel instead, so that no load waits on a branch.
    template <class Read>
    static __forceinline__ Packs gather(WindowCell window, const Read& read) {
        Packs packs{.window = window};
        unrolled<load_count>(
            [&](int tap) { packs.taps[tap] = read(Pool::geometry().input_at(window, taken(window, tap))); });
        return packs;
    }

    __forceinline__ Packs read(unsigned index) const {
        constexpr WindowGeometry geometry = Pool::geometry();
        constexpr unsigned windows = geometry.planes.output * geometry.rows.output * geometry.columns.output;
        const unsigned pixel = index / packs;
        return gather(
            WindowCell::numbered(pixel % windows, geometry.rows.output, geometry.columns.output), [&](WindowCell at) {
                return load<lanes>(image, Pool::geometry().input_pixel(pixel / windows, at) * packs + index % packs);
            });
    }

    __forceinline__ Pack<float, lanes> compute(unsigned index, const Packs& packs, const Channel (&channels)[lanes],
                                               Sums<0, lanes>& none) const {
        const auto activate = [&](int tap) {
            return chain.compute(index, {}, channels, none, widened(packs.taps[tap]));
        };
        if constexpr (load_count == 1)
            return activate(0);
        else if constexpr (Pool::is_max)
            return maximum(index, packs, activate);
        else
            return average(packs.window, activate);
    }

    Chain chain;
    const T* image;
    unsigned char* winners;
    T* inputs;  ///< What the chain made each winner from.

private:
    static __forceinline__ WindowCell taken(WindowCell window, int tap) {
        return Pool::geometry().nearest_tap(window, Pool::geometry().tap(tap));
    }

    template <class Activate>
    __forceinline__ Pack<float, lanes> maximum(unsigned index, const Packs& packs, const Activate& activate) const {
        Pack<float, lanes> best{};
        Pack<float, lanes> best_inputs{};
        int best_taps[lanes] = {};
        unrolled<load_count>([&](int tap) {
            const int number = Pool::geometry().tap_number(taken(packs.window, tap));
            const Pack<float, lanes> x = widened(packs.taps[tap]);
            const Pack<float, lanes> y = activate(tap);
            unrolled<lanes>([&](int lane) {
                // With || this would branch.
                const bool wins = (tap == 0) | (y[lane] > best[lane]) | (y[lane] != y[lane]);
                best.values[lane] = tap == 0 ? y[lane] : max_or_nan(best[lane], y[lane]);
                best_inputs.values[lane] = wins ? x[lane] : best_inputs[lane];
                best_taps[lane] = wins ? number : best_taps[lane];
            });
        });

        if constexpr (Pool::keeps_inputs) store(inputs, index, rounded<T>(best_inputs));
        if constexpr (Pool::keeps_winners) {
            Pack<unsigned char, lanes> bytes;
            unrolled<lanes>([&](int lane) { bytes.values[lane] = best_taps[lane]; });
            store(winners, index, bytes);
        }
        return best;
    }

    template <class Activate>
    static __forceinline__ Pack<float, lanes> average(WindowCell window, const Activate& activate) {
        Pack<float, lanes> total{};
        unrolled<load_count>([&](int tap) {
            const bool is_inside = taken(window, tap) == Pool::geometry().tap(tap);
            const Pack<float, lanes> y = activate(tap);
            unrolled<lanes>([&](int lane) { total.values[lane] += is_inside ? y[lane] : 0; });
        });
        const float share = 1 / static_cast<float>(Pool::geometry().divisor(window, Pool::counts_padding));
        unrolled<lanes>([&](int lane) { total.values[lane] *= share; });
        return total;
    }
};

/// `values` where the winner is `tap`, and elsewhere zero. It compares four winners at once, which must be below 128.
template <class T, int lanes>
__forceinline__ Pack<T, lanes> won_by(unsigned tap, Pack<T, lanes> values, const Pack<unsigned char, lanes>& winners) {
    if constexpr (lanes % 4 == 0) {
        constexpr int per_word = 4 / sizeof(T);
        unsigned words[lanes / per_word];
        unsigned fours[lanes / 4];
        memcpy(words, &values, sizeof words);
        memcpy(fours, &winners, sizeof fours);
        unrolled<lanes / per_word>([&](int i) {
            const unsigned signs = 0x80808080 - (fours[i * per_word / 4] ^ tap * 0x01010101);
            const unsigned spread = (per_word == 2 ? 0x9988 : 0x8888) + i * per_word % 4 * 0x1111;
            unsigned mask;
            asm("prmt.b32 %0, %1, 0, %2;" : "=r"(mask) : "r"(signs), "r"(spread));
            words[i] &= mask;
        });
        memcpy(&values, words, sizeof words);
    } else {
        unrolled<lanes>(
            [&](int lane) { values.values[lane] = winners.values[lane] == tap ? values.values[lane] : T{}; });
    }
    return values;
}

/// The delta of an image, gathered from the windows that cover each pixel.
template <class Pool, int pack_lanes>
struct Unpooling : PlainFormulas {
    using T = typename Pool::T;
    static constexpr int lanes = pack_lanes;
    static constexpr int packs = Pool::channels / lanes;
    static constexpr int no_tap = 127;
    static constexpr int most_rows = Pool::geometry().rows.most_covering();
    static constexpr int most_columns = Pool::geometry().columns.most_covering();
    static constexpr int load_count = Pool::geometry().planes.most_covering() * most_rows * most_columns;

    struct Packs {
        struct {
            Pack<T, lanes> delta;
            Pack<unsigned char, lanes> winners;
            int tap;
            float share;
        } windows[load_count];
    };

    __forceinline__ Packs read(unsigned index) const {
        constexpr WindowGeometry geometry = Pool::geometry();
        constexpr unsigned pixels = geometry.planes.input * geometry.rows.input * geometry.columns.input;
        const WindowCell at = WindowCell::numbered(index / packs % pixels, geometry.rows.input, geometry.columns.input);
        const lamina::Interval planes = geometry.planes.outputs_covering(at.plane);
        const lamina::Interval rows = geometry.rows.outputs_covering(at.row);
        const lamina::Interval columns = geometry.columns.outputs_covering(at.column);

        Packs found{};
#pragma unroll
        for (int turn = 0; turn < load_count; ++turn) {
            const WindowCell step = WindowCell::numbered(turn, most_rows, most_columns);
            const WindowCell window{planes.begin + step.plane, rows.begin + step.row, columns.begin + step.column};
            const bool covers = window.plane < planes.end && window.row < rows.end && window.column < columns.end;
            const unsigned pixel = geometry.output_pixel(index / packs / pixels, window);
            const unsigned pooled = (covers ? pixel : 0) * packs + index % packs;
            auto& seen = found.windows[turn];
            seen.delta = load<lanes>(deltas, pooled);
            if constexpr (Pool::is_max) seen.winners = load<lanes>(winners, pooled);
            seen.tap = covers ? geometry.tap_number(geometry.tap_at(window, at)) : no_tap;
            seen.share = 1 / static_cast<float>(geometry.divisor(window, Pool::counts_padding));
        }
        return found;
    }

    __forceinline__ Pack<float, lanes> compute(unsigned, const Packs& packs, const Channel (&)[lanes],
                                               Sums<0, lanes>&) const {
        Pack<float, lanes> total{};
        unrolled<load_count>([&](int turn) {
            const auto& [delta, winners, tap, share] = packs.windows[turn];
            const Pack<float, lanes> terms = widened(Pool::is_max ? won_by(tap, delta, winners) : delta);
            for (int lane = 0; lane < lanes; ++lane) {
                const float term = Pool::is_max ? terms[lane] : tap == no_tap ? 0 : terms[lane] * share;
                total.values[lane] = turn == 0 ? term : total[lane] + term;
            }
        });
        return total;
    }

    const T* deltas;
    const unsigned char* winners;
};
