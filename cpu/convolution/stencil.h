#pragma once

// Pixels that meet the source by the same taps are of one kind, and the rows of one product. So neither padding nor
// the gaps that a stride leaves in the input's delta are ever stored or multiplied.

#include <lamina/cpu/convolution/sliding.h>
#include <lamina/cpu/product/product.h>

#include <array>
#include <vector>

namespace lamina::cpu {

class Stencil {
public:
    /// How the rows of a product lie in memory.
    struct Layout {
        Index pixel_pitch;  ///< Between the source's pixels.
        Index depth;        ///< What one tap reads of a pixel, and its rows in the weights.
    };

    struct Pixel {
        Index kind;
        Index anchor;  ///< The pixel of the source that its first tap reads.
    };

    explicit Stencil(const Sliding& sliding);

    /// Whether the lists of runs stay small. Windows of thousands of taps have thousands of kinds.
    static bool suits(const WindowGeometry& window);

    [[nodiscard]] Index kind_count() const;

    /// Fills `pixels` with those of the result from `first` on.
    void list_pixels(Index first, std::span<Pixel> pixels) const;

    [[nodiscard]] std::vector<Index> all_taps() const;

    /// Those that some pixel uses.
    [[nodiscard]] std::vector<Index> used_taps() const;

    /// For each kind, what its pixels read from their anchors on. The weights hold `taps`, in order.
    [[nodiscard]] std::vector<std::vector<Run>> runs(const Layout& layout, const std::vector<Index>& taps) const;

private:
    struct Axis {
        /// Taps at equal steps, like the positions that they read.
        struct Kind {
            Index first = 0;
            Index count = 0;

            auto operator<=>(const Kind&) const = default;
        };

        Axis(const Sliding& sliding, const WindowAxis& window);

        Index taps;
        Index source_side;
        Index tap_step;
        Index source_step;
        std::vector<Kind> kinds;
        std::vector<Pixel> positions;
    };

    /// What the axes before the columns add to the pixels of a row. Rows are numbered through planes and samples.
    [[nodiscard]] Pixel row_origin(Index row) const;

    /// Calls `visit(tap, pixels after the anchor)`.
    template <class Visit>
    void for_each_tap(Index kind, const Visit& visit) const;

    std::array<Axis, 3> axes_;
};

/// Neighbouring pixels of the result, few enough to stay in cache, sorted by kind.
struct Band {
    struct Group {
        Index kind;
        Index first;  ///< Among the band's pixels, as sorted.
        Index rows;
    };

    Index first_pixel = 0;
    std::vector<Group> groups{};
    std::vector<std::int32_t> sources{};  ///< Where each pixel's anchor starts in the source.
    std::vector<std::int32_t> results{};  ///< Where it starts itself, from the band's start.

    [[nodiscard]] Index pixels() const { return std::ssize(sources); }
};

std::vector<Band> cut_into_bands(const Stencil& stencil, const TensorView& result, Index count, Index source_pitch);

}  // namespace lamina::cpu
