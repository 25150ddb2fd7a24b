#pragma once

// What the kernel of product.cuh is told. The host includes this file too, to fill it in.

#include <lamina/cuda/device/divisor.cuh>

// NOLINTBEGIN(modernize-avoid-c-arrays): device code has no std::array.
namespace lamina::cuda {

/// How a block is made up, and so the tile of the result that it works on.
struct ProductTiling {
    static constexpr unsigned slab_rows = 64;
    static constexpr unsigned line_bytes = 128;  ///< Of depth, for each row in one stage.
    static constexpr unsigned most_stages = 16;

    unsigned slabs;  ///< In a tile.
    unsigned width;
    unsigned crews;       ///< Warp groups that run the epilogue.
    unsigned shelves;     ///< Places for slabs between the team and the crew.
    unsigned resident;    ///< Blocks on one multiprocessor.
    unsigned splits = 1;  ///< Blocks of a cluster that share out the depth of their one slab.
    unsigned element_bytes = 2;

    [[nodiscard]] constexpr unsigned height() const { return slabs * slab_rows; }
    [[nodiscard]] constexpr unsigned groups() const { return 2 + crews; }
    [[nodiscard]] constexpr unsigned registers() const { return 512 / resident / groups() / 8 * 8; }

    [[nodiscard]] constexpr unsigned source_bytes() const { return height() * line_bytes; }
    [[nodiscard]] constexpr unsigned weight_bytes() const { return width * line_bytes; }

    /// Parts of a sum stay in fp32. Rows are padded so that neighbours fall in other banks.
    [[nodiscard]] constexpr unsigned shelved_bytes() const { return splits > 1 ? 4 : element_bytes; }
    [[nodiscard]] constexpr unsigned shelf_pitch() const { return (width + 8) * shelved_bytes(); }
    [[nodiscard]] constexpr unsigned shelf_bytes() const { return slab_rows * shelf_pitch(); }

    // Shared memory holds the signals, the shelves, the source's stages and the weights, in that order.
    static constexpr unsigned first_shelf = 1024;
    [[nodiscard]] constexpr unsigned first_stage() const { return first_shelf + shelves * splits * shelf_bytes(); }
};

/// One side of the images. Place i of a phase reads around source pixel `first + i * stride`, and gives result pixel
/// `i * phases + phase`. Only the input delta of a strided convolution has several phases.
struct ProductAxis {
    Divisor places{};
    int first = 0;
    unsigned stride = 1;
    unsigned phases = 1;
    unsigned result = 1;
};

/// A product of `rows` by `columns` in each phase, which is a sum over that phase's taps.
struct ProductWalk {
    static constexpr unsigned most_phases = 16;
    static constexpr unsigned most_taps = 128;

    struct Tap {
        unsigned char across;
        unsigned char down;
        unsigned short number;  ///< In the weight.
    };

    unsigned rows = 0;
    unsigned columns = 0;
    unsigned lines = 0;  ///< Of depth, in each tap.
    ProductAxis across{};
    ProductAxis down{};
    bool is_plain = false;  ///< Whether the source's rows are the product's, as they stand.

    unsigned char first_tap[most_phases + 1] = {};
    Tap taps[most_taps] = {};

    [[nodiscard]] constexpr unsigned phases() const { return across.phases * down.phases; }
    [[nodiscard]] constexpr unsigned steps_before(unsigned phase) const { return first_tap[phase] * lines; }
    [[nodiscard]] constexpr unsigned steps() const { return steps_before(phases()); }
};

/// How a block uses the rest of its shared memory.
struct ProductRing {
    unsigned stages = 0;
    bool keeps_weights = false;  ///< Whether there is room for all the block's weights, which it then loads once.
};

}  // namespace lamina::cuda
// NOLINTEND(modernize-avoid-c-arrays)
