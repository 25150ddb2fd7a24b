#pragma once

// How a pass of a convolution with small groups is shared among threads. The host includes this file too.
//
// A pass makes results from sources: the output from the input or, reversed, the input's delta from the output's. A
// thread takes a tile of results in one pack of channels. All tiles lie alike among their sources, so the compiler
// knows which tap joins which two.

#include <lamina/operators/window/window_map.h>

namespace lamina::cuda {

struct GroupedAxis {
    WindowAxis window{};
    bool is_reversed = false;
    int length = 1;  ///< Of a tile; reversed, a multiple of the stride.
    int taps = 1;    ///< That a thread takes: all, except for a gradient.

    [[nodiscard]] constexpr int results() const { return is_reversed ? window.input : window.output; }
    [[nodiscard]] constexpr int sources() const { return is_reversed ? window.output : window.input; }
    [[nodiscard]] constexpr int parts() const { return (window.size - 1) / taps + 1; }

    /// Between a tile's results, and between its sources. Those a dilation apart share the most.
    [[nodiscard]] constexpr int spacing() const { return window.stride == 1 ? window.dilation : 1; }

    [[nodiscard]] constexpr int tiles() const {
        return results() / spacing() / length * spacing() + at_most(results() % (spacing() * length), spacing());
    }
    [[nodiscard]] constexpr int first_result(unsigned tile) const {
        return static_cast<int>(tile / spacing() * length * spacing() + tile % spacing());
    }
    [[nodiscard]] constexpr int first_source(unsigned tile) const {
        const int first = first_result(tile);
        return is_reversed ? first / window.stride + earliest_window() : window.start(first);
    }

    /// How far into the window a tile's result meets one of its sources.
    [[nodiscard]] constexpr int distance(int result, int source) const {
        return is_reversed ? result * spacing() - window.start(earliest_window() + source * spacing())
                           : (source - result * window.stride) * spacing();
    }

    /// The tap that joins the two, or -1.
    [[nodiscard]] constexpr int tap(int result, int source) const {
        const int far = distance(result, source);
        return far >= 0 && far % window.dilation == 0 && far / window.dilation < taps ? far / window.dilation : -1;
    }

    /// How many sources a tile has.
    [[nodiscard]] constexpr int reach() const {
        return is_reversed ? distance(length - 1, 0) / (spacing() * window.stride) + 1
                           : (length - 1) * window.stride + (taps - 1) * (window.dilation / spacing()) + 1;
    }

    // Whether a tile's `i`th result or source, which is at `place`, exists. What holds in all tiles costs no test.
    [[nodiscard]] constexpr bool has_result(int place, int i) const {
        return first_result(tiles() - 1) + i * spacing() < results() || place < results();
    }
    [[nodiscard]] constexpr bool has_source(int place, int i) const {
        const int last = first_source(tiles() - 1) + (parts() - 1) * taps * window.dilation;
        return (first_source(0) + i * spacing() >= 0 && last + i * spacing() < sources()) ||
               static_cast<unsigned>(place) < static_cast<unsigned>(sources());
    }

private:
    // The first whose span covers input 0, if there were windows before window 0.
    [[nodiscard]] constexpr int earliest_window() const {
        const int start = window.before - window.span() + 1;
        return (start > 0 ? start + window.stride - 1 : start) / window.stride;
    }
};

struct GroupedLayout {
    GroupedAxis planes{};
    GroupedAxis rows{};
    GroupedAxis columns{};
    int groups = 1;
    int group_sources = 1;  ///< Channels.
    int group_results = 1;

    int lanes = 1;    ///< Of a pack of results, which is part of one group or else whole groups.
    int members = 1;  ///< The source channels of a group that a thread takes in one turn.
    bool unrolls_rows = true;

    // A block has a column for each of some packs and, for a gradient, for each of their parts. Its rows take tiles.
    int block_columns = 1;
    int block_rows = 1;
    int resident_blocks = 1;

    [[nodiscard]] constexpr int source_channels() const { return groups * group_sources; }
    [[nodiscard]] constexpr int result_channels() const { return groups * group_results; }
    [[nodiscard]] constexpr int packs() const { return result_channels() / lanes; }
    [[nodiscard]] constexpr int turns() const { return group_sources / members; }
    [[nodiscard]] constexpr int threads() const { return block_columns * block_rows; }

    // What a thread reads of a pixel in one turn.
    [[nodiscard]] constexpr int source_lanes() const { return at_least(lanes / group_results, 1) * members; }
    [[nodiscard]] constexpr int source_lane(int lane, int member) const {
        return lane / group_results * members + member;
    }
    [[nodiscard]] constexpr unsigned source_channel(unsigned pack, unsigned turn) const {
        return pack * lanes / group_results * group_sources + turn * members;
    }

    [[nodiscard]] constexpr int tiles() const { return planes.tiles() * rows.tiles() * columns.tiles(); }
    [[nodiscard]] constexpr int tile_results() const { return planes.length * rows.length * columns.length; }
    [[nodiscard]] constexpr WindowGeometry window() const { return {planes.window, rows.window, columns.window}; }

    // A block keeps its weights as floats, with a row for each tap and member of a group.
    [[nodiscard]] constexpr int block_channels() const { return block_columns * lanes; }
    [[nodiscard]] constexpr int weight_pitch() const { return (block_columns | 1) * lanes; }
    [[nodiscard]] constexpr int weight_rows() const { return window().taps() * group_sources; }

    // A part of a gradient is one turn of some taps, whose sums a thread keeps in registers.
    [[nodiscard]] constexpr int parts() const { return planes.parts() * rows.parts() * columns.parts() * turns(); }
    [[nodiscard]] constexpr int part_sums() const { return lanes * rows.taps * columns.taps * members; }

    /// Whether the other passes keep as many weights in registers, from tile to tile.
    [[nodiscard]] constexpr bool keeps_weights() const { return part_sums() <= 36; }
};

}  // namespace lamina::cuda
