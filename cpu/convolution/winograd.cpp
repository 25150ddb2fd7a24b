// A convolution as 36 products, each over one point of the transformed tiles of a band.

#include <lamina/cpu/convolution/methods.h>
#include <lamina/cpu/convolution/outlet.h>
#include <lamina/cpu/convolution/packed_filters.h>
#include <lamina/cpu/convolution/winograd_tiles.h>

#include <algorithm>

namespace lamina::cpu {
namespace {

constexpr Index points = WinogradTiles::points;

/// A block of the weights is a strip of the columns by a chunk of the depth, at every point.
struct Blocks {
    Filters filters;
    WinogradTiles tiles;
    std::vector<Strip> strips;
    std::vector<Strip> chunks;

    [[nodiscard]] const Strip& strip(Index block) const { return strips[block / chunks.size()]; }
    [[nodiscard]] const Strip& chunk(Index block) const { return chunks[block % chunks.size()]; }
    [[nodiscard]] Index point_size(Index block) const { return chunk(block).columns * strip(block).pitch; }
    [[nodiscard]] Index point_stride(Index block) const { return WinogradTiles::pitch_of(point_size(block)); }

    void pack(Index block, float* packed) const {
        const Strip& columns = strip(block);
        WinogradTiles::Cells<const float> cells{};
        for (Index cell = 0; cell < tiles.taps() * tiles.taps(); ++cell) {
            float* const matrix = packed + cell * point_stride(block);
            cells[cell] = matrix;
            tiles.for_each_slice(chunk(block).first, chunk(block).columns, [&](const WinogradTiles::Slice& slice) {
                float* const rows = matrix + slice.offset * columns.pitch;
                if (const std::optional<Index> tap = tiles.tap_of(slice.piece, cell))
                    cpu::pack(filters.matrix(0, *tap).from(slice.channel, columns.first), slice.channels,
                              columns.columns, Format::Fp32, rows);
                else
                    std::fill_n(rows, slice.channels * columns.pitch, 0.0f);
            });
        }
        tiles.transforms().from_weights(cells.data(), 0, point_size(block), packed, point_stride(block));
    }

    [[nodiscard]] PackedFilters::Layout layout() const {
        std::vector<Index> words(strips.size() * chunks.size());
        for (Index block = 0; block < std::ssize(words); ++block) words[block] = points * point_stride(block);
        return {"Winograd convolution", words, [self = *this](Index block, Word* packed) { self.pack(block, packed); }};
    }
};

class Winograd final : public Method {
public:
    Winograd(const Convolution& convolution, const SweepProgram& epilogue)
        : convolution_(convolution),
          tiles_(convolution),
          shares_({.cost = tiles_.cost(),
                   .rows = tiles_.count(),
                   .most_in_band = tiles_in_band(),
                   .strips = divide_up(convolution.filters.columns, panel_width()),
                   .strip_overhead = 12,
                   .row_overhead = 0.2}),
          blocks_(cut_weights()),
          packed_(convolution, blocks_.layout(), shares_, memory()),
          outlet_(epilogue, convolution.result, shares_, tiles_.most_pixels(shares_.most_rows()), memory()),
          source_pitch_(WinogradTiles::pitch_of(tiles_.written(tiles_.depth()))),
          source_stride_(WinogradTiles::pitch_of(shares_.most_rows() * source_pitch_)),
          result_stride_(WinogradTiles::pitch_of(shares_.most_rows() * blocks_.strips.front().pitch)),
          sources_(memory().reserve(points * source_stride_, shares_.parts())),
          results_(memory().reserve(points * result_stride_, shares_.parts())),
          discarded_(memory().reserve(panel_width(), shares_.parts())),
          zeros_(convolution.filters.channels) {}

    void run(float* scratch) const override {
        const float* const weights = packed_.prepare(scratch);
        outlet_.begin(scratch);
        shares_.run([&](const Shares::Share& share) {
            for (Index band = share.first_band; band < share.end_band; ++band)
                compute(shares_.first_row(band), shares_.first_row(band + 1), share, weights, scratch);
        });
        outlet_.finish(scratch);
    }

private:
    // Small weights stay in cache beside a small band. Large ones are fetched for each, and want long ones.
    [[nodiscard]] Index tiles_in_band() const {
        const Filters& filters = convolution_.filters;
        return std::clamp<Index>(filters.channels * filters.columns / 512 / 6 * 6, 36, 72);
    }

    [[nodiscard]] Blocks cut_weights() const {
        const Filters& filters = convolution_.filters;
        const Index most_depth = PackedFilters::packs_late(convolution_, shares_) ? 64 : 512;
        return {filters, tiles_, cut_into_strips(1, filters.columns, panel_width()),
                cut_into_strips(1, tiles_.depth(), most_depth)};
    }

    void compute(Index first, Index end, const Shares::Share& share, const float* weights, float* scratch) const {
        const Index width = convolution_.filters.columns;
        float* const sources = sources_.in(scratch, share.part);
        float* const results = results_.in(scratch, share.part);
        for (Index i = first; i < end; ++i)
            tiles_.transform_sources(tiles_[i], 0, tiles_.depth(), zeros_.data(), sources + (i - first) * source_pitch_,
                                     source_stride_);

        const Index first_pixel = tiles_.row_start(tiles_[first]);
        float* const pixels = outlet_.place(scratch, share, first_pixel);
        const Index chunks = std::ssize(blocks_.chunks);
        for (Index number = share.first_strip; number < share.end_strip; ++number) {
            for (Index block = number * chunks; block < (number + 1) * chunks; ++block)
                multiply_points(block, packed_.block(weights, block, scratch, share.part), end - first, sources,
                                results);
            const Strip& strip = blocks_.strips[number];
            for (Index i = first; i < end; ++i) {
                const WinogradTiles::Tile tile = tiles_[i];
                float* const row = pixels + (tiles_.row_start(tile) - first_pixel) * width + strip.first;
                tiles_.transforms().to_result(results + (i - first) * strip.pitch, result_stride_, strip.columns,
                                              tiles_.results(tile, row, discarded_.in(scratch, share.part)).data(),
                                              tiles_.side() * width);
            }
        }

        const Strip& last = blocks_.strips[share.end_strip - 1];
        tiles_.for_each_run(first, end, [&](Index start, Index count) {
            outlet_.pass(scratch, share, pixels + (start - first_pixel) * width, start, count,
                         blocks_.strips[share.first_strip].first, last.first + last.columns);
        });
    }

    void multiply_points(Index block, const float* weights, Index tiles, const float* sources, float* results) const {
        const Strip& strip = blocks_.strip(block);
        const Strip& chunk = blocks_.chunk(block);
        const Index stride = blocks_.point_stride(block);
        const Run run{static_cast<std::int32_t>(chunk.first), 0, static_cast<std::int32_t>(chunk.columns)};
        TileProduct product{.rows = tiles,
                            .columns = strip.columns,
                            .runs = {&run, 1},
                            .a_stride = source_pitch_,
                            .c_stride = strip.pitch,
                            .adds = run.a > 0};
        for (Index point = 0; point < points; ++point, weights += stride) {
            product.a = sources + point * source_stride_;
            product.b = Panels::in_place(weights, strip.pitch);
            product.c = results + point * result_stride_;
            product.prefetched = {weights + stride,
                                  packed_.are_cold() && point + 1 < points ? static_cast<size_t>(stride) : 0};
            multiply(product);
        }
    }

    Convolution convolution_;
    WinogradTiles tiles_;
    Shares shares_;
    Blocks blocks_;
    PackedFilters packed_;
    Outlet outlet_;

    // Both buffers hold a matrix for each point, with a row for each tile.
    Index source_pitch_;
    Index source_stride_;
    Index result_stride_;
    Scratch::Buffer sources_;
    Scratch::Buffer results_;

    Scratch::Buffer discarded_;
    std::vector<float> zeros_;
};

}  // namespace

std::unique_ptr<Method> winograd_pixels(const Convolution& convolution, const SweepProgram& epilogue) {
    return std::make_unique<Winograd>(convolution, epilogue);
}

}  // namespace lamina::cpu
