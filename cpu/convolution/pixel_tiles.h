#pragma once

// Passes in which each channel keeps to its own lane, on tiles of pixels that stay in registers.

#include <lamina/cpu/convolution/byte_lanes.h>
#include <lamina/cpu/convolution/loops.h>

#include <algorithm>
#include <limits>
#include <utility>

namespace lamina::cpu::inline LAMINA_VECTORS {

/// Lane i of the result is lane i ^ `turn`.
inline Vector exchanged(Vector x, int turn) {
    return [&]<int... i>(std::integer_sequence<int, i...>) -> Vector {
        if ((turn & 1) != 0) x = __builtin_shufflevector(x, x, (i ^ 1)...);
        if ((turn & 2) != 0) x = __builtin_shufflevector(x, x, (i ^ 2)...);
        return (turn & 4) != 0 ? __builtin_shufflevector(x, x, ((i ^ 4) % lanes)...) : x;
    }(std::make_integer_sequence<int, lanes>());
}

/// Some pixels by some vectors of their channels. Its places are numbered with the vectors first.
template <int pixels, int vectors, class Part>
class PixelTile {
public:
    PixelTile(const PixelRows& rows, Index row, Index channel, Part part)
        : rows_(rows), result_rows_(rows.result_rows + row), channel_(channel), part_(part) {
        unrolled<pixels>([&](int i) { sources_[i] = rows.source + rows.source_rows[row + i] + channel; });
    }

    template <int size>
    void convolve(const float* weights, Index vector_pitch, float* result) const {
        weights += channel_ / lanes * vector_pitch;
        Vectors<places * size> sums;
        unrolled<places * size>([&](int n) { sums[n] = Vector{}; });
        for_each_tap([&](Index offset, Index tap) {
            unrolled<vectors * size>([&](int n) {
                const int j = n / size;
                const Vector weight = load(weights + j * vector_pitch + (tap * size + n % size) * lanes);
                unrolled<pixels>(
                    [&](int i) { sums[i * vectors * size + n] += read(i * vectors + j, offset) * weight; });
            });
        });
        unrolled<places>([&](int n) {
            unrolled<size - 1>([&](int t) { sums[n * size] += exchanged(sums[n * size + t + 1], t + 1); });
            part_.store(result + in_result(n), sums[n * size]);
        });
    }

    template <int size>
    void add_gradient(const float* delta, float* gradient, Index vector_pitch) const {
        gradient += channel_ / lanes * vector_pitch;
        Vectors<places * size> deltas;
        unrolled<places * size>(
            [&](int n) { deltas[n] = exchanged(part_.load(delta + in_result(n / size)), n % size); });
        for_each_tap([&](Index offset, Index tap) {
            unrolled<vectors>([&](int j) {
                float* const totals = gradient + j * vector_pitch + tap * size * lanes;
                Vectors<size> sums;
                unrolled<pixels * size>([&](int n) {
                    const int place = n / size * vectors + j;
                    const Vector term = read(place, offset) * deltas[place * size + n % size];
                    sums[n % size] = n < size ? term : sums[n % size] + term;
                });
                unrolled<size>([&](int t) { accumulate(totals + t * lanes, sums[t]); });
            });
        });
    }

    void add_taps(float* result) const {
        Vectors<places> sums;
        unrolled<places>([&](int n) { sums[n] = Vector{}; });
        for_each_tap([&](Index offset, Index tap) {
            unrolled<places>([&](int n) { sums[n] += read(n, offset + tap * rows_.width); });
        });
        unrolled<places>([&](int n) { part_.store(result + in_result(n), sums[n]); });
    }

    template <bool has_winners>
    void find_maxima(std::uint8_t* winners, float* result) const {
        // The processor does not foresee the order in which tiles read.
        constexpr Index ahead = 1024;
        Vectors<places> best;
        std::array<Integers, places> winner;
        unrolled<places>([&](int n) {
            best[n] = splat(-std::numeric_limits<float>::infinity());
            winner[n] = Integers{} + rows_.runs.front().b;
        });
        for_each_tap([&](Index offset, Index tap) {
            unrolled<places>([&](int n) {
                __builtin_prefetch(in_source(n, offset + ahead));
                const Vector value = read(n, offset);
                const auto wins = (value > best[n]) | (value != value);  // NOLINT(misc-redundant-expression)
                best[n] = wins ? value : best[n];
                winner[n] = wins ? Integers{} + static_cast<std::int32_t>(tap) : winner[n];
            });
        });
        unrolled<places>([&](int n) {
            part_.store(result + in_result(n), best[n]);
            if constexpr (has_winners) store_bytes(winners + in_result(n), winner[n], part_);
        });
    }

    void collect_winnings(const std::uint8_t* winners, Index last_tap, float* result) const {
        Vectors<places> sums;
        unrolled<places>([&](int n) { sums[n] = Vector{}; });
        for_each_tap([&](Index offset, Index tap) {
            unrolled<places>([&](int n) {
                const Integers winner = load_bytes(winners + (in_source(n, offset) - rows_.source), part_);
                sums[n] += winner == static_cast<std::int32_t>(last_tap - tap) ? read(n, offset) : Vector{};
            });
        });
        unrolled<places>([&](int n) { part_.store(result + in_result(n), sums[n]); });
    }

private:
    static constexpr int places = pixels * vectors;

    [[nodiscard]] Index in_result(int n) const { return result_rows_[n / vectors] + channel_ + n % vectors * lanes; }
    [[nodiscard]] const float* in_source(int n, Index offset) const {
        return sources_[n / vectors] + offset + n % vectors * lanes;
    }
    [[nodiscard]] Vector read(int n, Index offset) const { return part_.load(in_source(n, offset)); }

    /// Calls `visit(offset in the source, tap)`.
    template <class Visit>
    void for_each_tap(const Visit& visit) const {
        for (const Run& run : rows_.runs)
            for (Index tap = run.b, end = tap + run.depth, offset = run.a * rows_.source_pitch; tap < end;
                 ++tap, offset += rows_.source_pitch)
                visit(offset, tap);
    }

    PixelRows rows_;
    const std::int32_t* result_rows_;
    Index channel_;
    Part part_;
    std::array<const float*, pixels> sources_;
};

/// Masks are slow, so where channels have no weights, the last vector takes some of them a second time instead.
enum class Tail : std::uint8_t { Masked, Overlapping };

template <int pixels, int vectors, class Action>
void for_each_tile_from(const PixelRows& rows, Index row, Tail tail, const Action& action) {
    const Index last = rows.width - lanes;
    Index channel = 0;
    if constexpr (vectors > 1)
        for (; channel + vectors * lanes <= rows.width; channel += vectors * lanes)
            action(PixelTile<pixels, vectors, AllLanes>(rows, row, channel, {}));
    for (const Index end = tail == Tail::Overlapping && last >= 0 ? rows.width : last + 1; channel < end;
         channel += lanes)
        action(PixelTile<pixels, 1, AllLanes>(rows, row, channel < last ? channel : last, {}));
    if (channel < rows.width) action(PixelTile<pixels, 1, FirstLanes>(rows, row, channel, {rows.width - channel}));
}

/// In tiles as large as leave the action so many registers for each place.
template <int registers, class Action>
void for_each_tile(const PixelRows rows, Tail tail, const Action& action) {
    constexpr int places = vector_registers / 2 / registers;
    constexpr int pixels = std::clamp(places, 2, 4);
    constexpr int vectors = places < 8 ? 1 : 2;
    constexpr int vectors_alone = places < 8 ? 1 : 4;
    Index row = 0;
    for (; row + pixels <= rows.rows; row += pixels) for_each_tile_from<pixels, vectors>(rows, row, tail, action);
    for (; row < rows.rows; ++row) for_each_tile_from<1, vectors_alone>(rows, row, tail, action);
}

template <int size>
[[gnu::flatten]] void convolve_depthwise(const PixelRows& rows, const float* weights, Index vector_pitch,
                                         float* result) {
    for_each_tile<size>(rows, Tail::Masked,
                        [&](const auto& tile) { tile.template convolve<size>(weights, vector_pitch, result); });
}

template <int size>
[[gnu::flatten]] void add_depthwise_gradient(const PixelRows& rows, const float* delta, float* sums,
                                             Index vector_pitch) {
    for_each_tile<size>(rows, Tail::Masked,
                        [&](const auto& tile) { tile.template add_gradient<size>(delta, sums, vector_pitch); });
}

template <int size>
constexpr DepthwiseLoops depthwise_loops() {
    if constexpr (size < lanes) return {convolve_depthwise<size>, add_depthwise_gradient<size>};
    return {};
}

[[gnu::flatten]] inline void add_taps(const PixelRows& rows, float* result) {
    for_each_tile<4>(rows, Tail::Masked, [&](const auto& tile) { tile.add_taps(result); });
}

[[gnu::flatten]] inline void find_maxima(const PixelRows& rows, std::uint8_t* winners, float* result) {
    if (winners)
        for_each_tile<2>(rows, Tail::Overlapping,
                         [&](const auto& tile) { tile.template find_maxima<true>(winners, result); });
    else
        for_each_tile<2>(rows, Tail::Overlapping,
                         [&](const auto& tile) { tile.template find_maxima<false>(winners, result); });
}

[[gnu::flatten]] inline void collect_winnings(const PixelRows& rows, const std::uint8_t* winners, Index last_tap,
                                              float* result) {
    for_each_tile<2>(rows, Tail::Overlapping,
                     [&](const auto& tile) { tile.collect_winnings(winners, last_tap, result); });
}

}  // namespace lamina::cpu::inline LAMINA_VECTORS
