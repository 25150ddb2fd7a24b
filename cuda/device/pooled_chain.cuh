#pragma once

// Pooling with a small window, as formulas that others can follow; see composed.cuh. `Pool` supplies
// the type T, geometry(), channels, is_max and counts_padding; and keeps_winners and keeps_inputs, which say what the
// backward pass needs.

#include <lamina/cuda/device/composed.cuh>
#include <lamina/operators/window/window_map.h>

using lamina::WindowAxis;
using lamina::WindowCell;
using lamina::WindowGeometry;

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
