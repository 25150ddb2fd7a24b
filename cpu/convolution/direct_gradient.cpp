// The weights' gradient as products over the pixels of a band: the delta, transposed, times what the taps read.

#include <lamina/cpu/convolution/loops.h>
#include <lamina/cpu/convolution/methods.h>
#include <lamina/cpu/convolution/shares.h>
#include <lamina/cpu/convolution/stencil.h>

#include <algorithm>
#include <numeric>

namespace lamina::cpu {
namespace {

constexpr Index slab_width = 64;
constexpr Index most_in_band = 512;

/// A row of the gradient is a filter, and its columns are the channels of every tap. Both operands are gathered first:
/// the delta in slabs of filters, and the source a strip of those columns at a time.
class DirectGradient final : public Method {
public:
    DirectGradient(const Convolution& convolution, const Stencil& stencil)
        : convolution_(convolution),
          filter_size_(convolution.filters.taps * convolution.filters.channels),
          strips_(cut_into_strips(convolution.filters.groups, filter_size_, panel_width())),
          slabs_(cut_into_strips(1, convolution.filters.columns, slab_width)),
          shares_({.cost = convolution.direct_cost(),
                   .rows = convolution.result->rows(),
                   .most_in_band = convolution.filters.columns <= 2 * slab_width ? most_in_band : most_in_band / 2,
                   .strips = std::ssize(strips_),
                   .strip_overhead = 64,
                   .row_overhead = 0.2}),
          bands_(cut_into_bands(stencil, *convolution.result, shares_.bands(), convolution.source->columns())),
          runs_(stencil.runs({convolution.source->columns(), convolution.filters.channels}, stencil.all_taps())),
          slab_size_(shares_.most_rows() * slabs_.front().pitch),
          deltas_(memory().reserve(std::ssize(slabs_) * slab_size_, shares_.parts())),
          sources_(memory().reserve(shares_.most_rows() * panel_width(), shares_.parts())),
          unrounded_(memory().reserve(is_rounded() ? shares_.most_rows() * slab_width : 0, shares_.parts())),
          partial_sums_(memory().reserve(convolution.filters.weight->size(), shares_.row_parts() - 1)) {}

    void run(float* scratch) const override {
        shares_.run([&](const Shares::Share& share) {
            for (Index band = share.first_band; band < share.end_band; ++band)
                add(bands_[band], share, band > share.first_band, scratch);
        });
        if (shares_.row_parts() == 1) return;
        parallel_for(convolution_.filters.weight->size(), shares_.row_parts(), [&](Index begin, Index end) {
            add_parts(sum_of(0, scratch) + begin, end - begin, sum_of(1, scratch) + begin, shares_.row_parts() - 1,
                      partial_sums_.pitch);
        });
    }

private:
    [[nodiscard]] bool is_rounded() const { return convolution_.format == Format::Bf16; }
    [[nodiscard]] Index depth_of(const Band::Group& group) const { return words_in(group.rows, convolution_.format); }

    [[nodiscard]] float* sum_of(Index row_part, float* scratch) const {
        return row_part == 0 ? convolution_.filters.data() : partial_sums_.in(scratch, row_part - 1);
    }

    void add(const Band& band, const Shares::Share& share, bool adds, float* scratch) const {
        Word* const deltas = deltas_.in(scratch, share.part);
        Word* const sources = sources_.in(scratch, share.part);
        float* const unrounded = unrounded_.in(scratch, share.part);
        std::array<Run, most_in_band> runs;
        for (Index number = share.first_strip; number < share.end_strip; ++number) {
            const Strip& strip = strips_[number];
            if (number == share.first_strip || strip.first == 0) gather_deltas(band, strip.group, deltas, unrounded);
            const std::span<Run> met = gather_sources(band, strip, runs, sources, unrounded);
            if (met.empty() && adds) continue;

            float* const gradient = sum_of(share.row_part, scratch) +
                                    strip.group * convolution_.filters.columns * filter_size_ + strip.first;
            for (const Strip& slab : slabs_) {
                for (Run& run : met) run.a = static_cast<std::int32_t>(run.b * slab.pitch);
                multiply(TileProduct{.format = convolution_.format,
                                     .rows = slab.columns,
                                     .columns = strip.columns,
                                     .runs = met,
                                     .a = deltas + slab.first / slab_width * slab_size_,
                                     .a_stride = 1,
                                     .a_step = slab.pitch,
                                     .b = Panels::in_place(sources, strip.pitch),
                                     .c = gradient + slab.first * filter_size_,
                                     .c_stride = filter_size_,
                                     .adds = adds});
            }
        }
    }

    /// Lets `gather(destination)` write a group's rows, and leaves them at `words`.
    template <class Gather>
    void gather_words(const Band::Group& group, const Strip& strip, Word* words, float* unrounded,
                      const Gather& gather) const {
        gather(is_rounded() ? unrounded : words);
        if (is_rounded()) pack({unrounded, strip.pitch}, group.rows, strip.columns, Format::Bf16, words);
    }

    void gather_deltas(const Band& band, Index filter_group, Word* deltas, float* unrounded) const {
        const float* const first = convolution_.result_data() + band.first_pixel * convolution_.result->columns() +
                                   filter_group * convolution_.filters.columns;
        for (const Strip& slab : slabs_) {
            Word* words = deltas + slab.first / slab_width * slab_size_;
            for (const Band::Group& group : band.groups) {
                gather_words(group, slab, words, unrounded, [&](float* rows) {
                    convolution_loops().gather(first + slab.first, &band.results[group.first], group.rows, slab.columns,
                                               rows, slab.pitch);
                });
                words += depth_of(group) * slab.pitch;
            }
        }
    }

    /// Gives the rows of the groups that have a tap in the strip, and leaves the others unwritten.
    std::span<Run> gather_sources(const Band& band, const Strip& strip, std::span<Run> room, Word* sources,
                                  float* unrounded) const {
        size_t count = 0;
        std::int32_t row = 0;
        for (const Band::Group& group : band.groups) {
            const auto depth = static_cast<std::int32_t>(depth_of(group));
            if (const std::span<const Run> taps = taps_in(strip, group); !taps.empty()) {
                gather_words(group, strip, sources + row * strip.pitch, unrounded,
                             [&](float* rows) { gather_taps(band, group, strip, taps, rows); });
                if (count > 0 && room[count - 1].b + room[count - 1].depth == row)
                    room[count - 1].depth += depth;
                else
                    room[count++] = {0, row, depth};
            }
            row += depth;
        }
        return room.first(count);
    }

    [[nodiscard]] std::span<const Run> taps_in(const Strip& strip, const Band::Group& group) const {
        const std::vector<Run>& runs = runs_[group.kind];
        return {
            std::ranges::partition_point(runs, [&](const Run& run) { return run.b + run.depth <= strip.first; }),
            std::ranges::partition_point(runs, [&](const Run& run) { return run.b < strip.first + strip.columns; })};
    }

    void gather_taps(const Band& band, const Band::Group& group, const Strip& strip, std::span<const Run> taps,
                     float* rows) const {
        const auto begin_of = [&](const Run& run) { return std::max<Index>(run.b, strip.first); };
        const auto size_of = [&](const Run& run) {
            return std::min<Index>(run.b + run.depth, strip.first + strip.columns) - begin_of(run);
        };
        if (std::transform_reduce(taps.begin(), taps.end(), Index{0}, std::plus{}, size_of) < strip.pitch)
            std::fill_n(rows, group.rows * strip.pitch, 0.0f);

        const float* const source = convolution_.source_data() + strip.group * convolution_.filters.channels;
        for (const Run& run : taps)
            convolution_loops().gather(source + run.a + (begin_of(run) - run.b), &band.sources[group.first], group.rows,
                                       size_of(run), rows + begin_of(run) - strip.first, strip.pitch);
    }

    Convolution convolution_;
    Index filter_size_;
    std::vector<Strip> strips_;
    std::vector<Strip> slabs_;
    Shares shares_;
    std::vector<Band> bands_;
    std::vector<std::vector<Run>> runs_;
    Index slab_size_;
    Scratch::Buffer deltas_;
    Scratch::Buffer sources_;
    Scratch::Buffer unrounded_;
    Scratch::Buffer partial_sums_;
};

}  // namespace

std::unique_ptr<Method> direct_gradient(const Convolution& convolution) {
    return std::make_unique<DirectGradient>(convolution, Stencil(convolution));
}

}  // namespace lamina::cpu
