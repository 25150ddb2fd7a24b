#pragma once

// The reverse of pooled_chain.cuh.

#include <lamina/cuda/device/pooled_chain.cuh>

inline bool is_below(unsigned index, unsigned count) { return index < count; }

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

/// The deltas of a pooling's output, and its winners.
template <class Shape>
struct PooledDeltas {
    using Pool = Shape;
    const typename Pool::T* deltas;
    const unsigned char* winners;
};

/// Gives `Second` the delta of a pooling's image. An index counts the packs of tiles, which are one stride of the
/// padded image long on each axis. All lie alike among their windows, so the compiler knows which tap reads which
/// pixel.
template <class First, class Second>
struct Unpooled {
    using Pool = typename First::Pool;
    using T = typename Pool::T;
    using Channel = typename Second::Channel;
    static constexpr int lanes = Second::lanes, sum_count = Second::sum_count;
    static constexpr bool one_channel = false, has_ending = Second::has_ending;

    template <class Size>
    static constexpr WindowCell along_axes(const Size& size) {
        return {size(Pool::geometry().planes), size(Pool::geometry().rows), size(Pool::geometry().columns)};
    }
    static constexpr WindowCell tile() {
        return along_axes([](const WindowAxis& axis) { return axis.stride; });
    }
    static constexpr WindowCell tiles() {
        return along_axes([](const WindowAxis& axis) { return (axis.before + axis.input - 1) / axis.stride + 1; });
    }
    static constexpr WindowCell reach() {
        return along_axes([](const WindowAxis& axis) { return (axis.size - 1) / axis.stride + 1; });
    }

    static constexpr int packs = Pool::channels / lanes;
    static constexpr int pixels = tile().plane * tile().row * tile().column;
    static constexpr int windows = reach().plane * reach().row * reach().column;
    static constexpr int load_count = windows + pixels * (1 + Second::load_count);

    struct Packs {
        Pack<T, lanes> deltas[windows];
        Pack<unsigned char, lanes> winners[windows];
        typename Second::Packs others[pixels];
    };

    __forceinline__ Channel channel(unsigned channel) const {
        return second.channel(Second::one_channel ? 0 : channel);
    }

    __forceinline__ Packs read(unsigned index) const {
        const Place place(index);
        Packs found;
        unrolled<windows>([&](int w) {
            const unsigned pooled =
                place.has_window(w) ? Pool::geometry().output_pixel(place.sample, place.window(w)) : 0;
            found.deltas[w] = load<lanes>(first.deltas, pooled * packs + place.pack);
            if constexpr (Pool::is_max) found.winners[w] = load<lanes>(first.winners, pooled * packs + place.pack);
        });
        unrolled<pixels>([&](int p) { found.others[p] = second.read(place.has_pixel(p) ? place.index_of(p) : 0); });
        return found;
    }

    __forceinline__ void compute(unsigned index, const Packs& found, const Channel (&channels)[lanes],
                                 Sums<sum_count, lanes>& sums) const {
        const Place place(index);
        unrolled<pixels>([&](int p) {
            Pack<float, lanes> total{};
            unrolled<windows>([&](int w) {
                constexpr WindowGeometry geometry = Pool::geometry();
                const WindowCell tap = Place::tap(p, w);
                if (tap.plane >= geometry.planes.size || tap.row >= geometry.rows.size ||
                    tap.column >= geometry.columns.size)
                    return;

                const bool exists = place.has_window(w);
                const unsigned number = exists ? geometry.tap_number(tap) : no_tap;
                const Pack<float, lanes> terms =
                    widened(Pool::is_max ? won_by(number, found.deltas[w], found.winners[w]) : found.deltas[w]);
                const float share = 1 / static_cast<float>(geometry.divisor(place.window(w), Pool::counts_padding));
                for (int lane = 0; lane < lanes; ++lane) {
                    const float term = Pool::is_max ? terms[lane] : exists ? terms[lane] * share : 0;
                    total.values[lane] = w == 0 ? term : total[lane] + term;
                }
            });
            if (place.has_pixel(p)) second.compute(place.index_of(p), found.others[p], channels, sums, total);
        });
    }

    __forceinline__ void end(unsigned channel, const Channel& own, const float* totals) const {
        second.end(channel, own, totals);
    }

    First first;
    Second second;

private:
    static constexpr unsigned no_tap = 127;

    /// A tile, with pixels and windows that are numbered; the windows backwards from the one that starts with it.
    struct Place {
        static constexpr unsigned count = tiles().plane * tiles().row * tiles().column;

        __forceinline__ explicit Place(unsigned index)
            : pack(index % packs), sample(index / packs / count), at(numbered(index / packs % count, tiles())) {}

        static WindowCell numbered(unsigned number, WindowCell size) {
            return WindowCell::numbered(number, size.row, size.column);
        }

        static bool is_within(WindowCell cell, WindowCell size) {
            return is_below(cell.plane, size.plane) & is_below(cell.row, size.row) & is_below(cell.column, size.column);
        }

        static WindowCell tap(int p, int w) {
            const WindowCell own = numbered(p, tile());
            const WindowCell back = numbered(w, reach());
            return {own.plane + back.plane * tile().plane, own.row + back.row * tile().row,
                    own.column + back.column * tile().column};
        }

        WindowCell window(int w) const {
            const WindowCell back = numbered(w, reach());
            return {at.plane - back.plane, at.row - back.row, at.column - back.column};
        }
        bool has_window(int w) const {
            return is_within(window(w), along_axes([](const WindowAxis& axis) { return axis.output; }));
        }

        WindowCell pixel(int p) const { return Pool::geometry().input_at(at, numbered(p, tile())); }
        bool has_pixel(int p) const {
            return is_within(pixel(p), along_axes([](const WindowAxis& axis) { return axis.input; }));
        }
        unsigned index_of(int p) const { return Pool::geometry().input_pixel(sample, pixel(p)) * packs + pack; }

        unsigned pack;
        unsigned sample;
        WindowCell at;
    };
};
