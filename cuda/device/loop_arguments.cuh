#pragma once

// What the kernels of loop.cuh are passed. The host includes this file too, to fill it in.

#include <lamina/cuda/device/divisor.cuh>
#include <lamina/framework/tensor/strided/fold_map.h>

// NOLINTBEGIN(modernize-avoid-c-arrays): device code has no std::array.
namespace lamina::cuda {

/// A place in the output and in each input, in elements.
struct Place {
    unsigned offsets[4] = {};
};

/// Nested axes, innermost first.
struct Walk {
    unsigned size = 1;
    Divisor extents[8];
    Place strides[8];

    template <int rank>
    [[nodiscard]] constexpr Place at(unsigned index, Place place = {}) const {
        for (int axis = 0; axis < rank; ++axis) {
            const unsigned rest = axis + 1 < rank ? extents[axis].quotient_of(index) : 0;
            for (int i = 0; i < 4; ++i)
                place.offsets[i] += (index - rest * extents[axis].value) * strides[axis].offsets[i];
            index = rest;
        }
        return place;
    }
};

struct LoopArguments {
    void* data[4] = {};
    void* mirror = nullptr;
    void* partials = nullptr;  ///< Where a fold that is split into parts keeps them.
    unsigned parts = 1;
    strided::Constants constants;

    // Of these, the one that runs along memory counts packs. A transposition has its tiles in `kept`, and the two axes
    // that they cut in `folded`.
    Walk kept;
    Walk folded;
};

}  // namespace lamina::cuda
// NOLINTEND(modernize-avoid-c-arrays)
