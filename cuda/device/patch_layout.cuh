#pragma once

// How a direct convolution lays out a tile of its work in shared memory. The host includes this file too.
//
// A block stages the patch of pixels that a tile of results reads, and multiplies it as a matrix without unfolding it:
// the matrix has a row for each result, and its depth is the window's taps times the channels, padded to whole cells.
// A few channels would be mostly padding. Then the patch is `folded`: it has a pixel for each column of results, whose
// values are all that the window reads along the row, and the window is left with one column.

#include <lamina/operators/window/window_axis.h>

namespace lamina::cuda {

struct TileAxis {
    WindowAxis window{};
    WindowAxis pool{};  ///< Over the window's results.
    int pooled = 1;     ///< How many of the pool's outputs a tile has.

    [[nodiscard]] constexpr int tiles() const { return (pool.output - 1) / pooled + 1; }
    [[nodiscard]] constexpr int results() const { return (pooled - 1) * pool.stride + pool.size; }
    [[nodiscard]] constexpr int inputs() const { return (results() - 1) * window.stride + window.span(); }
    [[nodiscard]] constexpr int first_result(int tile) const { return pool.start(tile * pooled); }
    [[nodiscard]] constexpr int first_input(int tile) const { return window.start(first_result(tile)); }
};

/// Pitches and sizes count elements.
struct PatchLayout {
    static constexpr int side = 16;  ///< Of a fragment.

    TileAxis rows{};
    TileAxis columns{};
    int channels = 1;
    int filters = 1;
    int lanes = 8;  ///< Of a cell.
    bool folded = false;
    int tile_filters = side;
    int warps = 8;
    int row_padding = 0;  ///< Of the patch.

    // The fragments that a warp computes at once: its filters by its results or, for the gradient, by its depth.
    int warp_filters = 1;
    int warp_others = 1;

    static constexpr int parts(int value, int unit) { return (value + unit - 1) / unit; }
    static constexpr int round_up(int value, int unit) { return parts(value, unit) * unit; }

    /// Rows that are an odd number of cells apart fall in different banks.
    [[nodiscard]] constexpr int pitch_for(int elements) const { return (parts(elements, lanes) | 1) * lanes; }

    [[nodiscard]] constexpr int threads() const { return 32 * warps; }
    [[nodiscard]] constexpr int tiles() const { return rows.tiles() * columns.tiles(); }
    [[nodiscard]] constexpr int filter_groups() const { return parts(filters, tile_filters); }
    [[nodiscard]] constexpr int filter_parts() const { return tile_filters / side / warp_filters; }

    // The patch.
    [[nodiscard]] constexpr int pixel_values() const { return folded ? columns.window.size * channels : channels; }
    [[nodiscard]] constexpr int pixel_cells() const { return parts(pixel_values(), lanes); }
    [[nodiscard]] constexpr int pixel_pitch() const { return pitch_for(pixel_values()); }
    [[nodiscard]] constexpr int patch_columns() const { return folded ? columns.results() : columns.inputs(); }
    [[nodiscard]] constexpr int row_pitch() const { return patch_columns() * pixel_pitch() + row_padding; }
    [[nodiscard]] constexpr int patch_size() const { return rows.inputs() * row_pitch(); }
    [[nodiscard]] constexpr int result_step() const { return (folded ? 1 : columns.window.stride) * pixel_pitch(); }

    // The patch as a matrix.
    [[nodiscard]] constexpr int tap_columns() const { return folded ? 1 : columns.window.size; }
    [[nodiscard]] constexpr int taps() const { return rows.window.size * tap_columns(); }
    [[nodiscard]] constexpr int tap_depth() const { return pixel_cells() * lanes; }
    [[nodiscard]] constexpr int depth() const { return round_up(taps() * tap_depth(), 2 * lanes); }
    [[nodiscard]] constexpr int padded_taps() const { return parts(depth(), tap_depth()); }
    [[nodiscard]] constexpr int results() const { return rows.results() * columns.results(); }

    /// Where a row of the matrix starts in the patch. Those that pad it repeat the last.
    [[nodiscard]] constexpr int result_offset(int result) const {
        const auto kept = static_cast<unsigned>(result < results() ? result : results() - 1);
        const int to_next_row = rows.window.stride * row_pitch() - columns.results() * result_step();
        return static_cast<int>(kept) * result_step() + static_cast<int>(kept / columns.results()) * to_next_row;
    }

    /// How far from there element `k` of the row is. Those that pad it repeat the last tap's.
    [[nodiscard]] constexpr int depth_offset(int k) const {
        const int tap = k / tap_depth() < taps() ? k / tap_depth() : taps() - 1;
        const int row = tap / tap_columns() * rows.window.dilation;
        const int column = tap % tap_columns() * columns.window.dilation;
        return row * row_pitch() + column * pixel_pitch() + k % tap_depth();
    }

    // The results, or their deltas, with a row for each pixel.
    [[nodiscard]] constexpr int result_pitch() const { return pitch_for(tile_filters); }
    [[nodiscard]] constexpr int results_size() const { return round_up(results(), side) * result_pitch(); }
    [[nodiscard]] constexpr int result_parts() const { return parts(results(), side * warp_others); }

    /// The weights have a row for each filter or, transposed, for each element of the depth.
    [[nodiscard]] constexpr int weights_size(bool transposed) const {
        return transposed ? padded_taps() * tap_depth() * result_pitch() : tile_filters * pitch_for(depth());
    }

    // The warps share out the gradient by filters and by depth; if there are enough, also by results.
    [[nodiscard]] constexpr int depth_parts() const { return parts(depth(), side * warp_others); }
    [[nodiscard]] constexpr int shares() const { return warps / (filter_parts() * depth_parts()); }
    [[nodiscard]] constexpr int gradient_pitch() const { return depth_parts() * warp_others * side + 8; }
    [[nodiscard]] constexpr int gradient_size() const { return tile_filters * gradient_pitch(); }
    [[nodiscard]] constexpr int fan_in() const { return taps() * pixel_values(); }
};

}  // namespace lamina::cuda
