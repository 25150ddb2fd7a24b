#pragma once

// The loops of convolutions that are not products. They are compiled for each width of vectors.

#include <lamina/cpu/product/product.h>

#include <array>

namespace lamina::cpu {

/// Pixels of one kind.
struct PixelRows {
    const float* source;
    const std::int32_t* source_rows;
    const std::int32_t* result_rows;
    Index rows;
    std::span<const Run> runs;  ///< In pixels and taps.
    Index width;                ///< Of a pixel of the result.
    Index source_pitch;
};

/// The weights of each vector of channels lie together, `vector_pitch` apart. With groups of n channels, each tap has n
/// vectors of them, and in the one numbered t, lane i weighs channel i of the source for channel i ^ t of the result.
struct DepthwiseLoops {
    void (*convolve)(const PixelRows& rows, const float* weights, Index vector_pitch, float* result);
    void (*add_gradient)(const PixelRows& rows, const float* delta, float* sums, Index vector_pitch);
};

/// Transforms between the cells of a square, each `count` floats somewhere, and 36 points of as many in whole vectors.
/// They prefetch the cells of the next call, which lie `ahead` floats further on.
struct WinogradLoops {
    using ToPoints = void (*)(const float* const* cells, Index ahead, Index count, float* points, Index point_stride);
    using ToCells = void (*)(const float* points, Index point_stride, Index count, float* const* cells, Index ahead);

    ToPoints from_source;
    ToPoints from_weights;  ///< The cells may be points.
    ToPoints from_delta;
    ToCells to_result;
    ToCells to_gradient;
};

struct ConvolutionLoops {
    /// Copies `width` floats from each of `count` rows.
    void (*gather)(const float* source, const std::int32_t* rows, Index count, Index width, float* destination,
                   Index stride);

    /// A pixel of the source holds a term of the result for each tap.
    void (*add_taps)(const PixelRows& rows, float* result);

    /// Max pooling, with its winners unless those are null; and the deltas that each pixel has won.
    void (*find_maxima)(const PixelRows& rows, std::uint8_t* winners, float* result);
    void (*collect_winnings)(const PixelRows& rows, const std::uint8_t* winners, Index last_tap, float* result);

    std::array<DepthwiseLoops, 4> depthwise;  ///< For groups of 1, 2, 4 and 8, up to half a vector.
    std::array<WinogradLoops, 2> winograd;    ///< For windows of 3 and 5.
};

/// Those for this processor.
const ConvolutionLoops& convolution_loops();

extern const ConvolutionLoops avx512_convolution_loops;

}  // namespace lamina::cpu
