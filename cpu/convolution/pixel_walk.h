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
          shares_({.cost = 2 * sliding.meetings() * static_cast<double>(divide_up(width_, vector_lanes())),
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
    Sliding sliding_;
    Index width_;
    Shares shares_;
    std::vector<Band> bands_;
    std::vector<std::vector<Run>> runs_;
};

}  // namespace lamina::cpu
