#pragma once

// The arithmetic of a window over all its axes. The GPU compiles this file too.

#include <lamina/operators/window/window_axis.h>

namespace lamina {

/// A place in a volume, or in a window.
struct WindowCell {
    int plane;
    int row;
    int column;

    /// The cell that comes `index`th in row-major order.
    static constexpr WindowCell numbered(unsigned index, unsigned rows, unsigned columns) {
        return {static_cast<int>(index / columns / rows), static_cast<int>(index / columns % rows),
                static_cast<int>(index % columns)};
    }

    constexpr bool operator==(const WindowCell&) const = default;
};

/// A window laid over a volume. An image is a volume of one plane, and a sequence is an image of one row.
struct WindowGeometry {
    WindowAxis planes{};
    WindowAxis rows{};
    WindowAxis columns{};
    int rank = 2;  ///< How many of the axes, counted from the last, the tensors have.

    [[nodiscard]] constexpr int taps() const { return planes.size * rows.size * columns.size; }

    /// Taps are numbered in row-major order.
    [[nodiscard]] constexpr int tap_number(WindowCell tap) const {
        return (tap.plane * rows.size + tap.row) * columns.size + tap.column;
    }
    [[nodiscard]] constexpr WindowCell tap(unsigned number) const {
        return WindowCell::numbered(number, rows.size, columns.size);
    }

    [[nodiscard]] constexpr WindowCell nearest_tap(WindowCell output, WindowCell tap) const {
        return {planes.nearest_tap(output.plane, tap.plane), rows.nearest_tap(output.row, tap.row),
                columns.nearest_tap(output.column, tap.column)};
    }

    /// The input that a tap of an output reads.
    [[nodiscard]] constexpr WindowCell input_at(WindowCell output, WindowCell tap) const {
        return {planes.start(output.plane) + tap.plane * planes.dilation,
                rows.start(output.row) + tap.row * rows.dilation,
                columns.start(output.column) + tap.column * columns.dilation};
    }

    /// Without dilation: the tap by which an output reads an input.
    [[nodiscard]] constexpr WindowCell tap_at(WindowCell output, WindowCell input) const {
        return {input.plane - planes.start(output.plane), input.row - rows.start(output.row),
                input.column - columns.start(output.column)};
    }

    /// The pixels of a batch are numbered in row-major order.
    [[nodiscard]] constexpr unsigned input_pixel(unsigned sample, WindowCell input) const {
        return ((sample * planes.input + input.plane) * rows.input + input.row) * columns.input + input.column;
    }
    [[nodiscard]] constexpr unsigned output_pixel(unsigned sample, WindowCell output) const {
        return ((sample * planes.output + output.plane) * rows.output + output.row) * columns.output + output.column;
    }

    [[nodiscard]] constexpr int divisor(WindowCell output, bool count_padding) const {
        return planes.divisor(output.plane, count_padding) * rows.divisor(output.row, count_padding) *
               columns.divisor(output.column, count_padding);
    }
};

}  // namespace lamina
