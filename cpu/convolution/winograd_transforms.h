#pragma once

// A window of r taps gives 7 - r outputs from 6 inputs with 6 products, which are those of polynomials at the points
// 0, 1, -1, 2, -2 and infinity. Along two axes, 36 products do the work of 144 for a 3x3 window, or of 100 for a 5x5.

#include <lamina/cpu/convolution/loops.h>
#include <lamina/framework/core/host_vector.h>

namespace lamina::cpu::inline LAMINA_VECTORS {

using Points = Vectors<6>;

/// The processor cannot follow 36 streams by itself.
inline constexpr Index points_ahead = 32;

/// Moves a pointer on. Otherwise the compiler works out all 36 before the loop, which takes longer than a short one.
template <class Float>
void advance(Float*& pointer, Index distance) {
    pointer += distance;
    asm("" : "+r"(pointer));
}

/// The values of the polynomial with those coefficients.
template <int count>
Points evaluate(const Vectors<count>& x) {
    // The even and the odd terms, at 1 and at 2.
    Vectors<2> at_one{x[0], x[1]};
    Vectors<2> at_two{x[0], 2 * x[1]};
    unrolled<count - 2>([&](int i) {
        at_one[i % 2] += x[i + 2];
        at_two[i % 2] += static_cast<float>(4 << i) * x[i + 2];
    });
    return {x[0],        at_one[0] + at_one[1], at_one[0] - at_one[1], at_two[0] + at_two[1], at_two[0] - at_two[1],
            x[count - 1]};
}

/// The transpose of `evaluate`.
template <int count>
Vectors<count> collect(const Points& p) {
    const Vectors<2> ones{p[1] + p[2], p[1] - p[2]};
    const Vectors<2> twos{p[3] + p[4], p[3] - p[4]};
    Vectors<count> y;
    unrolled<count>([&](int i) { y[i] = ones[i % 2] + static_cast<float>(1 << i) * twos[i % 2]; });
    y[0] += p[0];
    y[count - 1] += p[5];
    return y;
}

/// The transpose of interpolation, without its denominators.
inline Points spread(const Points& x) {
    const Vectors<2> ones{x[4] - 4 * x[2], x[3] - 4 * x[1]};
    const Vectors<2> twos{x[4] - x[2], x[3] - x[1]};
    return {twos[0] - 4 * (x[2] - x[0]), ones[0] + ones[1],     ones[0] - ones[1],
            twos[0] + 2 * twos[1],       twos[0] - 2 * twos[1], x[5] - x[3] - 4 * twos[1]};
}

/// Those denominators, as 24ths. One division at the end leaves products of small integers exact, and ties as ties.
constexpr float scale_of(int point) {
    constexpr std::array<float, 6> shares{6, -4, -4, 1, 1, 24};
    return shares[point / 6] * shares[point % 6];
}
inline constexpr float denominator = 24 * 24;

/// Applies a transform of `from` values into `to` along both axes of a square. It reads
/// column by column, and writes row by row.
template <int from, int to, class Read, class Transform, class Write>
void on_both_axes(const Read& read, const Transform& transform, const Write& write) {
    std::array<Vectors<from>, to> rows;
    unrolled<from>([&](int column) {
        Vectors<from> values;
        unrolled<from>([&](int row) { values[row] = read(row * from + column); });
        const Vectors<to> transformed = transform(values);
        unrolled<to>([&](int row) { rows[row][column] = transformed[row]; });
    });
    unrolled<to>([&](int row) {
        const Vectors<to> transformed = transform(rows[row]);
        unrolled<to>([&](int column) { write(row * to + column, transformed[column]); });
    });
}

template <int side, bool scales>
[[gnu::flatten]] void to_points(const float* const* cells, Index ahead, Index count, float* points,
                                Index point_stride) {
    for_each_vector(count, [&](Index first, auto part) {
        float* point = points + first;
        on_both_axes<side, 6>(
            [&](int cell) {
                if (side < 6 || cell % 6 >= 2) __builtin_prefetch(cells[cell] + first + ahead);
                return part.load(cells[cell] + first);
            },
            [](const Vectors<side>& x) {
                if constexpr (side == 6)
                    return spread(x);
                else
                    return evaluate<side>(x);
            },
            [&](int number, Vector value) {
                __builtin_prefetch(point + points_ahead, 1);
                store(point, scales ? value * scale_of(number) : value);
                advance(point, point_stride);
            });
    });
}

template <int side, bool scales>
[[gnu::flatten]] void to_cells(const float* points, Index point_stride, Index count, float* const* cells, Index ahead) {
    for_each_vector(count, [&](Index first, auto part) {
        const float* point = points + first;
        on_both_axes<6, side>(
            [&](int number) {
                __builtin_prefetch(point + points_ahead);
                const Vector value = load(point);
                advance(point, number == 35 ? 0 : (number < 30 ? 6 : -29) * point_stride);
                return scales ? value * scale_of(number) : value;
            },
            [](const Points& p) { return collect<side>(p); },
            [&](int cell, Vector value) {
                __builtin_prefetch(cells[cell] + first + ahead, 1);
                part.store(cells[cell] + first, value / denominator);
            });
    });
}

template <int taps>
constexpr WinogradLoops winograd_loops{to_points<6, false>, to_points<taps, true>, to_points<7 - taps, false>,
                                       to_cells<7 - taps, false>, to_cells<taps, true>};

}  // namespace lamina::cpu::inline LAMINA_VECTORS
