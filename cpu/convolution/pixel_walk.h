#pragma once

#include <lamina/cpu/convolution/loops.h>
#include <lamina/cpu/convolution/shares.h>
#include <lamina/cpu/convolution/stencil.h>

namespace lamina::cpu {

/// Takes a pass that is no product through its bands, and the pixels of each kind in those.
class PixelWalk {
public:
    /// The source has the result's channels. Runs number the taps by their places in `taps`.
    PixelWalk(const Sliding& sliding, const Stencil& stencil, const std::vector<Index>& taps,
              bool is_repeatable = false)
        : sliding_(sliding),
          width_(sliding.result->columns()),
          shares_({.cost = cost_of(sliding),
                   .rows = sliding.result->rows(),
                   .most_in_band = pixels_in_cache(width_),
                   .is_repeatable = is_repeatable}),
          bands_(cut_into_bands(stencil, *sliding.result, shares_.bands(), width_)),
          runs_(stencil.runs({1, 1}, taps)) {}

    [[nodiscard]] const Shares& shares() const { return shares_; }

    [[nodiscard]] std::span<const Band> bands_of(const Shares::Share& share) const {
        return {bands_.begin() + share.first_band, bands_.begin() + share.end_band};
    }

    template <class Visit>
    void for_each_kind(const Band& band, const Visit& visit) const {
        for (const Band::Group& group : band.groups)
            visit(PixelRows{sliding_.source_data(), &band.sources[group.first], &band.results[group.first], group.rows,
                            runs_[group.kind], width_, width_});
    }

private:
    // Fetching the source outweighs a small window's arithmetic. If threads shared out its making, each had better go
    // on with its own rows than send them to another core.
    static double cost_of(const Sliding& sliding) {
        const auto vectors = static_cast<double>(divide_up(sliding.result->columns(), vector_lanes()));
        return (2 * sliding.meetings() + 16 * static_cast<double>(sliding.source->rows())) * vectors;
    }

    Sliding sliding_;
    Index width_;
    Shares shares_;
    std::vector<Band> bands_;
    std::vector<std::vector<Run>> runs_;
};

}  // namespace lamina::cpu
