#pragma once

#include <lamina/cpu/convolution/convolution.h>
#include <lamina/cpu/convolution/loops.h>

#include <algorithm>
#include <utility>
#include <vector>

namespace lamina::cpu {

/// The result's planes, cut into the squares that Winograd's transforms give. A window is cut into pieces of 3x3
/// or 5x5 taps in one plane, and each piece adds its channels to the depth of the products.
class WinogradTiles {
public:
    static constexpr Index source_side = 6;
    static constexpr Index points = source_side * source_side;

    template <class Float>
    using Cells = std::array<Float*, points>;

    struct Tile {
        Index plane;  ///< Numbered through the samples.
        Index row;
        Index column;
    };

    /// Its first tap on each axis.
    struct Piece {
        Index plane;
        Index row;
        Index column;
    };

    /// Some channels of one piece, which lie `offset` into a stretch of the depth.
    struct Slice {
        Piece piece;
        Index channel;
        Index channels;
        Index offset;
    };

    explicit WinogradTiles(const Convolution& convolution);

    static bool suit(const Convolution& convolution);

    /// Between the rows of a matrix of so many channels, or the points of so many floats. Powers of two would make
    /// them all compete for a few places in the cache.
    static Index pitch_of(Index floats);

    [[nodiscard]] const WinogradLoops& transforms() const { return convolution_loops().winograd[taps_ == 3 ? 0 : 1]; }
    [[nodiscard]] Index taps() const { return taps_; }  ///< Along one axis of a piece.
    [[nodiscard]] Index side() const { return side_; }
    [[nodiscard]] Index count() const { return convolution_.samples() * planes_ * down_ * across_; }
    [[nodiscard]] Index depth() const { return std::ssize(pieces_) * convolution_.filters.channels; }

    /// Calls `visit(slice)` for those that make up `count` of the depth from `first` on, in order.
    template <class Visit>
    void for_each_slice(Index first, Index count, const Visit& visit) const {
        const Index channels = convolution_.filters.channels;
        const Piece* piece = pieces_.data() + first / channels;
        for (Index offset = 0, channel = first % channels; offset < count;
             offset += channels - std::exchange(channel, 0))
            visit(Slice{*piece++, channel, std::min(channels - channel, count - offset), offset});
    }

    /// The window's tap for a cell of a piece, unless the piece overhangs the window there.
    [[nodiscard]] std::optional<Index> tap_of(const Piece& piece, Index cell) const;

    /// Of products and transforms, without those of the weights.
    [[nodiscard]] double cost() const;

    [[nodiscard]] Tile operator[](Index number) const {
        return {number / across_ / down_, number / across_ % down_ * side_, number % across_ * side_};
    }

    /// The first pixel of the row in which the tile starts.
    [[nodiscard]] Index row_start(const Tile& tile) const { return (tile.plane * height_ + tile.row) * width_; }

    /// In all the rows that so many tiles may touch.
    [[nodiscard]] Index most_pixels(Index tiles) const { return (divide_up(tiles - 1, across_) + 1) * side_ * width_; }

    /// Writes the points of `count` of the depth from `first` on. `zeros` has as many as any slice of them.
    void transform_sources(const Tile& tile, Index first, Index count, const float* zeros, float* row,
                           Index point_stride) const;

    /// How many floats of each point that may write, since it ends each slice with a whole vector.
    [[nodiscard]] Index written(Index count) const {
        return pieces_.size() == 1 || convolution_.filters.channels % vector_lanes() == 0
                   ? round_up(count, vector_lanes())
                   : count + vector_lanes() - 1;
    }

    /// The result's pixels, given where its `row_start` lies, and `outside` for those beyond its edges.
    template <class Float>
    [[nodiscard]] Cells<Float> results(const Tile& tile, Float* row, Float* outside) const {
        Cells<Float> cells;
        const Index pitch = convolution_.result->columns();
        for (Index i = 0; i < side_; ++i)
            for (Index j = 0; j < side_; ++j)
                cells[i * side_ + j] = tile.row + i < height_ && tile.column + j < width_
                                           ? row + (i * width_ + tile.column + j) * pitch
                                           : outside;
        return cells;
    }

    /// Calls `visit(first pixel, pixels)` for the longest runs of pixels that those tiles cover.
    template <class Visit>
    void for_each_run(Index first, Index end, const Visit& visit) const {
        Index start = 0;
        Index length = 0;
        while (first < end) {
            const Tile tile = (*this)[first];
            const Index tiles = std::min(end - first, across_ - first % across_);
            const Index pixels = std::min(tiles * side_, width_ - tile.column);
            for (Index i = 0; i < std::min(side_, height_ - tile.row); ++i) {
                if (const Index next = row_start(tile) + i * width_ + tile.column; next != start + length) {
                    if (length > 0) visit(start, length);
                    start = next;
                    length = 0;
                }
                length += pixels;
            }
            first += tiles;
        }
        visit(start, length);
    }

private:
    /// The source's pixels from the slice's channel on, and `outside` for those that no tap meets.
    [[nodiscard]] Cells<const float> sources(const Tile& tile, const Slice& slice, const float* outside) const;

    Convolution convolution_;
    Index taps_;
    Index side_;
    Index planes_;
    Index height_;
    Index width_;
    Index down_;
    Index across_;
    std::vector<Piece> pieces_;
};

}  // namespace lamina::cpu
