// With few channels in the result, those of all the taps fill the vectors together. One plain product gives what each
// pixel of the source contributes through each tap, and the result's pixels then add theirs up.

#include <lamina/cpu/convolution/loops.h>
#include <lamina/cpu/convolution/methods.h>
#include <lamina/cpu/convolution/outlet.h>
#include <lamina/cpu/convolution/packed_filters.h>
#include <lamina/cpu/convolution/stencil.h>

#include <algorithm>
#include <limits>

namespace lamina::cpu {
namespace {

/// One matrix, with the columns of each tap side by side.
PackedFilters::Layout side_by_side(const Filters& filters) {
    return {"narrow convolution", {filters.weight->size()}, [filters](Index, float* packed) {
                for (Index channel = 0; channel < filters.channels; ++channel)
                    for (Index tap = 0; tap < filters.taps; ++tap)
                        for (Index column = 0; column < filters.columns; ++column)
                            *packed++ = *filters.matrix(0, tap).from(channel, column).data;
            }};
}

// Neighbouring bands both multiply the pixels that a window shares between them, so a band is several windows long.
Index pixels_in_band(const Sliding& sliding) {
    const WindowGeometry& window = sliding.window;
    const Index rows = (window.planes.span() - Index{1}) * sliding.result_side(window.rows) + window.rows.span() - 1;
    return std::max<Index>(8 * (rows * sliding.result_side(window.columns) + window.columns.span()), 1024);
}

class NarrowResult final : public Method {
public:
    NarrowResult(const Convolution& convolution, const Stencil& stencil, const SweepProgram& epilogue)
        : convolution_(convolution),
          pitch_(convolution.filters.taps * convolution.filters.columns),
          shares_({.cost = narrow_result_cost(convolution),
                   .rows = convolution.result->rows(),
                   .most_in_band = pixels_in_band(convolution)}),
          bands_(cut_into_bands(stencil, *convolution.result, shares_.bands(), pitch_)),
          runs_(stencil.runs({1, 1}, stencil.all_taps())),
          packed_(convolution, side_by_side(convolution.filters), shares_, memory()),
          outlet_(epilogue, convolution.result, shares_, shares_.most_rows(), memory()) {
        int most_read = 0;
        for (Band& band : bands_) {
            const Interval read = reads_.emplace_back(pixels_read(band));
            for (std::int32_t& source : band.sources)
                source =
                    static_cast<std::int32_t>(std::clamp<Index>(source / pitch_ - read.begin, 0, read.size()) * pitch_);
            most_read = std::max(most_read, read.size());
        }
        terms_ = memory().reserve(most_read * pitch_, shares_.parts());
    }

    void run(float* scratch) const override {
        const float* const prepared = packed_.prepare(scratch);
        outlet_.begin(scratch);
        shares_.run([&](const Shares::Share& share) {
            const float* const weights = packed_.block(prepared, 0, scratch, share.part);
            for (Index band = share.first_band; band < share.end_band; ++band)
                compute(bands_[band], reads_[band], weights, scratch, share);
        });
        outlet_.finish(scratch);
    }

private:
    [[nodiscard]] Interval pixels_read(const Band& band) const {
        Interval read{std::numeric_limits<int>::max(), 0};
        for (const Band::Group& group : band.groups) {
            if (runs_[group.kind].empty()) continue;
            const Run& last = runs_[group.kind].back();
            const auto anchor = [&](Index row) { return static_cast<int>(band.sources[group.first + row] / pitch_); };
            read = {std::min(read.begin, anchor(0)), std::max(read.end, anchor(group.rows - 1) + last.a + last.depth)};
        }
        return read;
    }

    void compute(const Band& band, Interval read, const float* weights, float* scratch,
                 const Shares::Share& share) const {
        const Filters& filters = convolution_.filters;
        float* const terms = terms_.in(scratch, share.part);
        if (read.size() > 0)
            multiply(Product{.format = convolution_.format,
                             .rows = read.size(),
                             .columns = pitch_,
                             .depth = filters.channels,
                             .a = {convolution_.source_data() + read.begin * filters.channels, filters.channels},
                             .b = {weights, pitch_},
                             .c = terms,
                             .c_stride = pitch_});
        float* const result = outlet_.place(scratch, share, band.first_pixel);
        for (const Band::Group& group : band.groups)
            convolution_loops().add_taps({terms, &band.sources[group.first], &band.results[group.first], group.rows,
                                          runs_[group.kind], filters.columns, pitch_},
                                         result);
        outlet_.pass(scratch, share, result, band.first_pixel, band.pixels(), 0, filters.columns);
    }

    Convolution convolution_;
    Index pitch_;  // Of the terms of one pixel of the source.
    Shares shares_;
    std::vector<Band> bands_;  // Their sources count from the first pixel that they read.
    std::vector<Interval> reads_;
    std::vector<std::vector<Run>> runs_;
    PackedFilters packed_;
    Outlet outlet_;
    Scratch::Buffer terms_;
};

}  // namespace

double narrow_result_cost(const Convolution& convolution) {
    const Filters& filters = convolution.filters;
    const Index pixels = convolution.source->rows();
    const Index terms = filters.taps * filters.columns;
    if (filters.groups > 1 || filters.columns >= vector_lanes() || terms > max_elements / pixels)
        return std::numeric_limits<double>::infinity();
    // A large window over a large image would need a long band, and terms out of all proportion to the tensors.
    constexpr double most_terms = 8 << 20;
    const double share =
        static_cast<double>(pixels_in_band(convolution)) / static_cast<double>(convolution.result->rows());
    if (std::min(share, 1.0) * static_cast<double>(pixels * terms) > most_terms)
        return std::numeric_limits<double>::infinity();

    const auto vectors = static_cast<double>(pixels * divide_up(terms, vector_lanes()));
    return 1.15 * vectors * static_cast<double>(filters.channels + 4) + 3 * convolution.meetings();
}

std::unique_ptr<Method> narrow_result_pixels(const Convolution& convolution, const SweepProgram& epilogue) {
    return std::make_unique<NarrowResult>(convolution, Stencil(convolution), epilogue);
}

}  // namespace lamina::cpu
