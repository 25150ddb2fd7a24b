#pragma once

#include <lamina/cpu/convolution/sliding.h>
#include <lamina/cpu/floats.h>
#include <lamina/cpu/product/product.h>

namespace lamina {
class DerivedWeights;
}  // namespace lamina

namespace lamina::cpu {

/// The weights of a pass, as one matrix of `channels` by `columns` for each group and tap.
struct Filters {
    TensorRef weight;
    bool is_reversed;
    Index groups;
    Index taps;
    Index channels;  ///< Of one group of the source.
    Index columns;   ///< Of one group of the result.

    [[nodiscard]] float* data() const { return floats_of(weight); }

    [[nodiscard]] MatrixView matrix(Index group, Index tap) const {
        if (is_reversed) return {data() + ((group * channels + 1) * taps - 1 - tap) * columns, taps * columns};
        return {data() + (group * columns * taps + tap) * channels, taps * channels, true};
    }
};

/// A pass of a convolution, in which each pixel of the result is a sum over taps of a pixel of the source times a
/// matrix. For the gradient it is the forward pass, with the delta in the result's place.
struct Convolution : Sliding {
    Filters filters;
    Format format;
    DerivedWeights* kept;  ///< Where packed weights may stay from run to run; null in training.

    /// In multiply-adds of one vector, the unit in which methods estimate their work.
    [[nodiscard]] double direct_cost() const {
        return meetings() *
               static_cast<double>(filters.groups * filters.channels * divide_up(filters.columns, vector_lanes()));
    }
};

}  // namespace lamina::cpu
