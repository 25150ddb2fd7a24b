#pragma once

// Which pixels resizing, tiling and slicing read, and which read them. The GPU compiles this file too.

#include <lamina/operators/window/interval_axis.h>

namespace lamina {

/// `count` positions along an axis, `step` apart.
struct Taps {
    int first;
    int count;
    int step = 1;

    constexpr int operator[](int k) const { return first + k * step; }
};

/// A linear map along one axis, from `input` positions to `tiles` runs of `size`.
///
/// Output o of tile t lies at `(origin + t * stride + o * step) / denominator` in the input. It takes the value at or
/// before that place, or zero beyond the end; or it `interpolates` between the two values around it.
/// Several tiles go with the default origin, step and denominator.
struct AxisMap {
    int input = 1;
    int tiles = 1;
    int size = 1;
    int stride = 1;
    int origin = 0;
    int step = 1;
    int denominator = 1;
    bool interpolates = false;

    /// The inputs that output `o` reads. Outputs are numbered through all the tiles.
    [[nodiscard]] constexpr Taps sources(int o) const {
        const int first = place(o) / denominator;
        if (interpolates) return {first, place(o) % denominator == 0 ? 1 : 2};
        return {first, first < input ? 1 : 0};
    }

    /// The outputs that read input `i`.
    [[nodiscard]] constexpr Taps readers(int i) const {
        if (tiles > 1) {
            const Interval covering = steps_within(0, stride, i + 1 - size, i + 1, tiles);
            return {i + covering.begin * (size - stride), covering.size(), size - stride};
        }
        const int end = (i + 1) * denominator;
        const Interval outputs = steps_within(origin, step, end - reach(), end, size);
        return {outputs.begin, outputs.size()};
    }

    [[nodiscard]] constexpr int most_sources() const { return interpolates ? 2 : 1; }
    [[nodiscard]] constexpr int most_readers() const {
        return (tiles > 1 ? steps_within(0, stride, 0, size, tiles) : steps_within(0, step, 0, reach(), size)).size();
    }

    /// The share of input `i` in output `o`, which reads it.
    template <class Real>
    [[nodiscard]] constexpr Real weight(int o, int i) const {
        if (!interpolates) return 1;
        const int distance = place(o) - i * denominator;
        return static_cast<Real>(denominator - (distance < 0 ? -distance : distance)) *
               (1 / static_cast<Real>(denominator));
    }

private:
    /// Times the denominator. Interpolation holds the values at the edges.
    [[nodiscard]] constexpr int place(int o) const {
        const int exact = origin + (tiles > 1 ? o / size * stride + o % size : o * step);
        return interpolates ? at_most(at_least(exact, 0), (input - 1) * denominator) : exact;
    }

    /// How many places read one input.
    [[nodiscard]] constexpr int reach() const { return interpolates ? 2 * denominator - 1 : denominator; }
};

/// A linear map from channels-last images to their tiles, which follow one another like samples; or its transpose.
/// Either way it is computed by gathering: each pixel of the result is a weighted sum of pixels of the source.
struct IndexMap {
    AxisMap rows{};
    AxisMap columns{};
    int channels = 1;
    bool is_transposed = false;

    [[nodiscard]] constexpr IndexMap transposed() const { return {rows, columns, channels, !is_transposed}; }

    // Of one image, or all of its tiles.
    [[nodiscard]] constexpr int source_pixels() const { return transposed().result_pixels(); }
    [[nodiscard]] constexpr int result_pixels() const {
        return is_transposed ? rows.input * columns.input : rows.tiles * columns.tiles * rows.size * columns.size;
    }

    /// The result is a list of lines of this many pixels, which share their row.
    [[nodiscard]] constexpr int line_length() const { return is_transposed ? columns.input : columns.size; }

    struct Position {
        int row;
        int column;
    };

    /// Where a line of one image's result starts.
    [[nodiscard]] constexpr Position start_of(int line) const {
        if (is_transposed) return {line, 0};
        const int tile = line / rows.size;
        return {tile / columns.tiles * rows.size + line % rows.size, tile % columns.tiles * columns.size};
    }

    // What a row or column of the result gathers.
    [[nodiscard]] constexpr Taps taps(const AxisMap& axis, int position) const {
        return is_transposed ? axis.readers(position) : axis.sources(position);
    }
    [[nodiscard]] constexpr int most_taps(const AxisMap& axis) const {
        return is_transposed ? axis.most_readers() : axis.most_sources();
    }
    template <class Real>
    [[nodiscard]] constexpr Real weight(const AxisMap& axis, int position, int tap) const {
        return is_transposed ? axis.weight<Real>(tap, position) : axis.weight<Real>(position, tap);
    }

    // A pixel of the source is the sum of these two.
    [[nodiscard]] constexpr int row_offset(int tap) const {
        if (!is_transposed) return tap * columns.input;
        return (tap + tap / rows.size * rows.size * (columns.tiles - 1)) * columns.size;
    }
    [[nodiscard]] constexpr int column_offset(int tap) const {
        if (!is_transposed || columns.tiles == 1) return tap;
        return tap + tap / columns.size * columns.size * (rows.size - 1);
    }

    /// Whether each pixel of the result is one of the source, or zero.
    [[nodiscard]] constexpr bool only_copies() const {
        return !rows.interpolates && !columns.interpolates && most_taps(rows) == 1 && most_taps(columns) == 1;
    }
};

}  // namespace lamina
