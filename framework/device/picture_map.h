#pragma once

// How a stored picture becomes a sample of a batch. The GPU compiles this file too.

#include <lamina/framework/core/random.h>

namespace lamina {

/// Crops a picture at a random place, as if it went on in reflection beyond its edges, and mirrors it at random.
/// Each byte then becomes `byte * gain + offset`, by its channel.
struct PictureMap {
    static constexpr int most_channels = 4;

    int height = 0;
    int width = 0;
    int channels = 0;
    int row_reach = 0;  ///< The farthest that the crop moves, in either direction. Less than the height.
    int column_reach = 0;
    bool flips = false;
    double gains[most_channels]{};    // NOLINT(*-avoid-c-arrays): NVRTC has no standard library.
    double offsets[most_channels]{};  // NOLINT(*-avoid-c-arrays)

    struct Crop {
        int top;
        int left;
        bool is_mirrored;
    };

    /// Depends on nothing else, so neither the batch nor an interruption can change it.
    [[nodiscard]] constexpr Crop crop_of(unsigned long long seed, unsigned sample) const {
        const RandomSequence draws = RandomSequence(seed).branch(sample);
        return {within(draws.bits(0), row_reach), within(draws.bits(1), column_reach), flips && draws.bits(2) % 2 == 1};
    }

    [[nodiscard]] constexpr int source_row(const Crop& crop, int row) const {
        return reflected(crop.top + row, height);
    }

    [[nodiscard]] constexpr int source_column(const Crop& crop, int column) const {
        return reflected(crop.left + (crop.is_mirrored ? width - 1 - column : column), width);
    }

private:
    static constexpr int within(unsigned bits, int reach) { return static_cast<int>(bits % (2U * reach + 1)) - reach; }

    static constexpr int reflected(int position, int size) {
        const int positive = position < 0 ? -position : position;
        return positive < size ? positive : 2 * (size - 1) - positive;
    }
};

}  // namespace lamina
