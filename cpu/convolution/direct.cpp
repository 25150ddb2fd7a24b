// A convolution as products whose rows are read where they lie in the source.

#include <lamina/cpu/convolution/methods.h>
#include <lamina/cpu/convolution/outlet.h>
#include <lamina/cpu/convolution/packed_filters.h>
#include <lamina/cpu/convolution/stencil.h>

#include <algorithm>

namespace lamina::cpu {
namespace {

/// A block of the weights is a strip of the columns, by a chunk of the channels of every tap.
struct Blocks {
    Blocks(const Convolution& convolution, const Stencil& stencil)
        : filters(convolution.filters),
          format(filters.channels > 1 ? convolution.format : Format::Fp32),
          taps(stencil.used_taps()),
          strips(cut_into_strips(filters.groups, filters.columns, panel_width())) {
        constexpr Index most_words = 64 << 10;
        constexpr Index whole_lines = 32;
        const Index words = std::ssize(taps) * words_in(filters.channels, format) * strips.front().pitch;
        const Index wanted = std::max<Index>(divide_up(words, most_words), 1);
        chunk_channels = std::min(round_up(divide_up(filters.channels, wanted), whole_lines), filters.channels);
        chunks = divide_up(filters.channels, chunk_channels);
    }

    [[nodiscard]] Index channels_of(Index chunk) const {
        return std::min(chunk_channels, filters.channels - chunk * chunk_channels);
    }
    [[nodiscard]] Index depth_of(Index chunk) const { return words_in(channels_of(chunk), format); }

    void pack(Index block, Word* packed) const {
        const Strip& strip = strips[block / chunks];
        const Index chunk = block % chunks;
        for (const Index tap : taps) {
            cpu::pack(filters.matrix(strip.group, tap).from(chunk * chunk_channels, strip.first), channels_of(chunk),
                      strip.columns, format, packed);
            packed += depth_of(chunk) * strip.pitch;
        }
    }

    [[nodiscard]] PackedFilters::Layout layout() const {
        std::vector<Index> words;
        for (const Strip& strip : strips)
            for (Index chunk = 0; chunk < chunks; ++chunk)
                words.push_back(std::ssize(taps) * depth_of(chunk) * strip.pitch);
        return {"direct convolution", words, [self = *this](Index block, Word* packed) { self.pack(block, packed); }};
    }

    Filters filters;
    Format format;
    std::vector<Index> taps;
    std::vector<Strip> strips;
    Index chunk_channels;
    Index chunks;
};

class Direct final : public Method {
public:
    Direct(const Convolution& convolution, const Stencil& stencil, const SweepProgram& epilogue)
        : convolution_(convolution),
          blocks_(convolution, stencil),
          group_pitch_(words_in(convolution.filters.channels, blocks_.format)),
          shares_({.cost = convolution.direct_cost(),
                   .rows = convolution.result->rows(),
                   .most_in_band = pixels_in_cache(convolution.result->columns()),
                   .strips = std::ssize(blocks_.strips),
                   .strip_overhead = 24,
                   .row_overhead = 0.1}),
          bands_(cut_into_bands(stencil, *convolution.result, shares_.bands(), pixel_pitch())),
          runs_(stencil.runs({pixel_pitch(), blocks_.depth_of(0)}, blocks_.taps)),
          last_runs_(stencil.runs({pixel_pitch(), blocks_.depth_of(blocks_.chunks - 1)}, blocks_.taps)),
          packed_(convolution, blocks_.layout(), shares_, memory()),
          outlet_(epilogue, convolution.result, shares_, shares_.most_rows(), memory()),
          rounded_(memory().reserve(blocks_.format == Format::Bf16 ? convolution.source->rows() * pixel_pitch() : 0)) {}

    void run(float* scratch) const override {
        const Word* const source = source_words(scratch);
        const Word* const weights = packed_.prepare(scratch);
        outlet_.begin(scratch);
        shares_.run([&](const Shares::Share& share) {
            for (Index band = share.first_band; band < share.end_band; ++band)
                compute(bands_[band], share, source, weights, scratch);
        });
        outlet_.finish(scratch);
    }

private:
    [[nodiscard]] Index pixel_pitch() const { return blocks_.filters.groups * group_pitch_; }
    [[nodiscard]] Index column_of(const Strip& strip) const {
        return strip.group * blocks_.filters.columns + strip.first;
    }

    const Word* source_words(float* scratch) const {
        if (blocks_.format == Format::Fp32) return convolution_.source_data();
        const Index channels = blocks_.filters.channels;
        parallel_for(convolution_.source->size() / channels, channels, [&](Index begin, Index end) {
            pack_rows({convolution_.source_data() + begin * channels, channels}, end - begin, channels, Format::Bf16,
                      rounded_.in(scratch) + begin * group_pitch_, group_pitch_);
        });
        return rounded_.in(scratch);
    }

    void compute(const Band& band, const Shares::Share& share, const Word* source, const Word* weights,
                 float* scratch) const {
        float* const result = outlet_.place(scratch, share, band.first_pixel);
        for (Index block = share.first_strip * blocks_.chunks; block < share.end_strip * blocks_.chunks; ++block) {
            const Strip& strip = blocks_.strips[block / blocks_.chunks];
            const Index chunk = block % blocks_.chunks;
            const std::span<const Word> upcoming = packed_.upcoming(weights, block);
            const auto share_of_upcoming = [&](Index rows) { return upcoming.size() * rows / band.pixels(); };
            TileProduct product{.format = blocks_.format,
                                .columns = strip.columns,
                                .a = source + strip.group * group_pitch_ + chunk * blocks_.depth_of(0),
                                .b = Panels::in_place(packed_.block(weights, block, scratch, share.part), strip.pitch),
                                .c = result + column_of(strip),
                                .adds = chunk > 0};
            for (const Band::Group& group : band.groups) {
                product.rows = group.rows;
                product.runs = (chunk + 1 < blocks_.chunks ? runs_ : last_runs_)[group.kind];
                product.a_rows = &band.sources[group.first];
                product.c_rows = &band.results[group.first];
                product.prefetched = upcoming.subspan(share_of_upcoming(group.first), share_of_upcoming(group.rows));
                multiply(product);
            }
        }
        const Strip& last = blocks_.strips[share.end_strip - 1];
        outlet_.pass(scratch, share, result, band.first_pixel, band.pixels(),
                     column_of(blocks_.strips[share.first_strip]), column_of(last) + last.columns);
    }

    Convolution convolution_;
    Blocks blocks_;
    Index group_pitch_;  // In words, between the groups of a pixel of the source.
    Shares shares_;
    std::vector<Band> bands_;
    std::vector<std::vector<Run>> runs_;
    std::vector<std::vector<Run>> last_runs_;  // For the last chunk, which may be shorter.
    PackedFilters packed_;
    Outlet outlet_;
    Scratch::Buffer rounded_;
};

}  // namespace

std::unique_ptr<Method> direct_pixels(const Convolution& convolution, const SweepProgram& epilogue) {
    return std::make_unique<Direct>(convolution, Stencil(convolution), epilogue);
}

}  // namespace lamina::cpu
