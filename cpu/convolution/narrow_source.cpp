// With few channels in the source, gathering them would take longer than multiplying. So this computes the gradient's
// transpose, with a row for each channel of each tap, and reads the source where it lies.

#include <lamina/cpu/convolution/loops.h>
#include <lamina/cpu/convolution/methods.h>
#include <lamina/cpu/convolution/shares.h>
#include <lamina/cpu/convolution/stencil.h>

#include <algorithm>

namespace lamina::cpu {
namespace {

class NarrowSourceGradient final : public Method {
public:
    NarrowSourceGradient(const Convolution& convolution, const Stencil& stencil)
        : convolution_(convolution),
          filter_size_(convolution.filters.taps * convolution.filters.channels),
          pitch_(round_up(convolution.filters.columns, vector_lanes())),
          step_(convolution.window.columns.stride * convolution.filters.channels),
          shares_({.cost = convolution.direct_cost(),
                   .rows = convolution.result->rows(),
                   .most_in_band = std::clamp<Index>((16 << 10) / pitch_, 128, 512)}),
          bands_(cut_into_bands(stencil, *convolution.result, shares_.bands(), convolution.filters.channels)),
          deltas_(memory().reserve(shares_.most_rows() * pitch_, shares_.parts())),
          sums_(memory().reserve(filter_size_ * pitch_, shares_.parts())) {
        const Index channels = convolution.filters.channels;
        for (const std::vector<Run>& taps : stencil.runs({channels, channels}, stencil.all_taps())) {
            Rows& rows = rows_.emplace_back();
            for (const Run& run : taps)
                for (std::int32_t i = 0; i < run.depth; ++i) {
                    rows.sources.push_back(run.a + i);
                    rows.sums.push_back(static_cast<std::int32_t>((run.b + i) * pitch_));
                }
        }
        for (const Band& band : bands_) stretches_.push_back(stretches_of(band));
    }

    void run(float* scratch) const override {
        shares_.run([&](const Shares::Share& share) {
            float* const sums = sums_.in(scratch, share.part);
            std::fill_n(sums, filter_size_ * pitch_, 0.0f);
            for (Index band = share.first_band; band < share.end_band; ++band)
                add(bands_[band], stretches_[band], deltas_.in(scratch, share.part), sums);
        });

        float* const total = sums_.in(scratch);
        add_parts(total, filter_size_ * pitch_, sums_.in(scratch, 1), shares_.parts() - 1, sums_.pitch);
        pack_rows({total, pitch_, true}, convolution_.filters.columns, filter_size_, Format::Fp32,
                  convolution_.filters.data(), filter_size_);
    }

private:
    /// Those of the transposed gradient to which a kind of pixel adds.
    struct Rows {
        std::vector<std::int32_t> sources;
        std::vector<std::int32_t> sums;
    };

    /// For each group of a band, its runs of pixels that are a stride apart.
    using Stretches = std::vector<std::vector<Run>>;

    [[nodiscard]] Stretches stretches_of(const Band& band) const {
        Stretches stretches;
        for (const Band::Group& group : band.groups) {
            std::vector<Run>& runs = stretches.emplace_back();
            for (Index row = group.first; row < group.first + group.rows; ++row)
                if (!runs.empty() && runs.back().a + runs.back().depth * step_ == band.sources[row])
                    ++runs.back().depth;
                else
                    runs.push_back({band.sources[row], static_cast<std::int32_t>(row), 1});
        }
        return stretches;
    }

    void add(const Band& band, const Stretches& stretches, float* deltas, float* sums) const {
        const Index filters = convolution_.filters.columns;
        convolution_loops().gather(convolution_.result_data() + band.first_pixel * filters, band.results.data(),
                                   band.pixels(), filters, deltas, pitch_);
        for (size_t group = 0; group < stretches.size(); ++group) {
            const Rows& rows = rows_[band.groups[group].kind];
            multiply(TileProduct{.rows = std::ssize(rows.sources),
                                 .columns = filters,
                                 .runs = stretches[group],
                                 .a = convolution_.source_data(),
                                 .a_rows = rows.sources.data(),
                                 .a_step = step_,
                                 .b = Panels::in_place(deltas, pitch_),
                                 .c = sums,
                                 .c_rows = rows.sums.data(),
                                 .adds = true});
        }
    }

    Convolution convolution_;
    Index filter_size_;
    Index pitch_;
    Index step_;
    Shares shares_;
    std::vector<Band> bands_;
    std::vector<Rows> rows_;
    std::vector<Stretches> stretches_;
    Scratch::Buffer deltas_;
    Scratch::Buffer sums_;
};

}  // namespace

bool has_narrow_source(const Convolution& convolution) {
    const Filters& filters = convolution.filters;
    const Index longest = convolution.format == Format::Bf16 ? 64 : 256;
    return filters.groups == 1 && filters.channels <= 8 && filters.taps * filters.channels <= longest &&
           2 * filters.columns > vector_lanes();
}

std::unique_ptr<Method> narrow_source_gradient(const Convolution& convolution) {
    return std::make_unique<NarrowSourceGradient>(convolution, Stencil(convolution));
}

}  // namespace lamina::cpu
