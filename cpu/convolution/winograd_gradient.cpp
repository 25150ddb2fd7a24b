// The weights' gradient at each of 36 points is a product over the tiles: the delta's, transposed, times the source's.

#include <lamina/cpu/convolution/methods.h>
#include <lamina/cpu/convolution/shares.h>
#include <lamina/cpu/convolution/winograd_tiles.h>

#include <algorithm>

namespace lamina::cpu {
namespace {

constexpr Index points = WinogradTiles::points;
constexpr Index slab_width = 64;

/// A block of the gradient is a slab of the filters by a strip of the depth, at every point.
class WinogradGradient final : public Method {
public:
    explicit WinogradGradient(const Convolution& convolution)
        : convolution_(convolution),
          tiles_(convolution),
          strips_(cut_into_strips(1, tiles_.depth(), panel_width())),
          slabs_(cut_into_strips(1, convolution.filters.columns, slab_width)),
          shares_({.cost = tiles_.cost(),
                   .rows = tiles_.count(),
                   .most_in_band = tiles_in_band(),
                   .strips = std::ssize(strips_),
                   .strip_overhead = 48,
                   .row_overhead = 0.2}),
          keeps_sums_(shares_.bands() > 1),
          delta_stride_(WinogradTiles::pitch_of(shares_.most_rows() * slabs_.front().pitch)),
          source_stride_(WinogradTiles::pitch_of(tiles_.written(shares_.most_rows() * strips_.front().pitch))),
          sum_stride_(WinogradTiles::pitch_of(tiles_.written(slabs_.front().columns * strips_.front().pitch))),
          deltas_(memory().reserve(std::ssize(slabs_) * points * delta_stride_, shares_.parts())),
          sources_(memory().reserve(points * source_stride_, shares_.parts())),
          sums_(memory().reserve(points * sum_stride_,
                                 keeps_sums_ ? shares_.row_parts() * block_count() : shares_.parts())) {}

    void run(float* scratch) const override {
        shares_.run([&](const Shares::Share& share) {
            for (Index band = share.first_band; band < share.end_band; ++band) add(band, share, scratch);
        });
        if (!keeps_sums_) return;
        parallel_for(block_count(), points * sum_stride_, [&](Index begin, Index end) {
            for (Index block = begin; block < end; ++block) {
                float* const total = sums_.in(scratch, block);
                for (Index part = 1; part < shares_.row_parts(); ++part)
                    add_parts(total, points * sum_stride_, sums_.in(scratch, part * block_count() + block));
                finish(strips_[block / slabs_.size()], slabs_[block % slabs_.size()], total);
            }
        });
    }

private:
    // Each band reads and writes all the sums.
    [[nodiscard]] Index tiles_in_band() const {
        const Filters& filters = convolution_.filters;
        return std::clamp<Index>(filters.channels * filters.columns / 128, 64, 128);
    }

    [[nodiscard]] Index block_count() const { return std::ssize(strips_) * std::ssize(slabs_); }

    [[nodiscard]] float* deltas_of(const Strip& slab, const Shares::Share& share, float* scratch) const {
        return deltas_.in(scratch, share.part) + slab.first / slab_width * points * delta_stride_;
    }

    void add(Index band, const Shares::Share& share, float* scratch) const {
        static constexpr std::array<float, slab_width> zeros{};
        const WinogradLoops& transforms = tiles_.transforms();
        const Index first = shares_.first_row(band);
        const Index count = shares_.first_row(band + 1) - first;
        for (Index i = 0; i < count; ++i) {
            const WinogradTiles::Tile tile = tiles_[first + i];
            const float* const row = convolution_.result_data() + tiles_.row_start(tile) * convolution_.filters.columns;
            for (const Strip& slab : slabs_)
                transforms.from_delta(tiles_.results(tile, row + slab.first, zeros.data()).data(),
                                      tiles_.side() * convolution_.filters.columns, slab.columns,
                                      deltas_of(slab, share, scratch) + i * slab.pitch, delta_stride_);
        }

        float* const sources = sources_.in(scratch, share.part);
        for (Index number = share.first_strip; number < share.end_strip; ++number) {
            const Strip& strip = strips_[number];
            for (Index i = 0; i < count; ++i)
                tiles_.transform_sources(tiles_[first + i], strip.first, strip.columns, zeros.data(),
                                         sources + i * strip.pitch, source_stride_);
            for (Index block = number * std::ssize(slabs_); const Strip& slab : slabs_) {
                float* const sums =
                    sums_.in(scratch, keeps_sums_ ? share.row_part * block_count() + block++ : share.part);
                multiply_points(strip, slab, count, deltas_of(slab, share, scratch), sources, sums,
                                band > share.first_band);
                if (!keeps_sums_) finish(strip, slab, sums);
            }
        }
    }

    void multiply_points(const Strip& strip, const Strip& slab, Index tiles, const float* deltas, const float* sources,
                         float* sums, bool adds) const {
        const Run run{0, 0, static_cast<std::int32_t>(tiles)};
        TileProduct product{.rows = slab.columns,
                            .columns = strip.columns,
                            .runs = {&run, 1},
                            .a_stride = 1,
                            .a_step = slab.pitch,
                            .c_stride = strip.pitch,
                            .adds = adds};
        for (Index point = 0; point < points; ++point) {
            product.a = deltas + point * delta_stride_;
            product.b = Panels::in_place(sources + point * source_stride_, strip.pitch);
            product.c = sums + point * sum_stride_;
            product.prefetched = {product.a + delta_stride_,
                                  point + 1 < points ? static_cast<size_t>(delta_stride_) : 0};
            multiply(product);
        }
    }

    void finish(const Strip& strip, const Strip& slab, const float* sums) const {
        const Filters& filters = convolution_.filters;
        const Index filter_size = filters.taps * filters.channels;
        const Index cell_count = tiles_.taps() * tiles_.taps();
        std::array<float, slab_width> discarded;
        tiles_.for_each_slice(strip.first, strip.columns, [&](const WinogradTiles::Slice& slice) {
            WinogradTiles::Cells<float> cells;
            for (Index cell = 0; cell < cell_count; ++cell) {
                const std::optional<Index> tap = tiles_.tap_of(slice.piece, cell);
                cells[cell] = tap ? filters.data() + slab.first * filter_size + *tap * filters.channels + slice.channel
                                  : discarded.data();
            }
            for (Index row = 0; row < slab.columns; ++row) {
                for (Index cell = 0; row > 0 && cell < cell_count; ++cell)
                    if (cells[cell] != discarded.data()) cells[cell] += filter_size;
                tiles_.transforms().to_gradient(sums + row * strip.pitch + slice.offset, sum_stride_, slice.channels,
                                                cells.data(), filter_size);
            }
        });
    }

    Convolution convolution_;
    WinogradTiles tiles_;
    std::vector<Strip> strips_;
    std::vector<Strip> slabs_;
    Shares shares_;
    bool keeps_sums_;  // Or finishes each block at once.
    Index delta_stride_;
    Index source_stride_;
    Index sum_stride_;
    Scratch::Buffer deltas_;
    Scratch::Buffer sources_;
    Scratch::Buffer sums_;
};

}  // namespace

std::unique_ptr<Method> winograd_gradient(const Convolution& convolution) {
    return std::make_unique<WinogradGradient>(convolution);
}

}  // namespace lamina::cpu
