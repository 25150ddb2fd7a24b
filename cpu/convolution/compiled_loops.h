#pragma once

#include <lamina/cpu/convolution/pixel_tiles.h>
#include <lamina/cpu/convolution/winograd_transforms.h>

namespace lamina::cpu::inline LAMINA_VECTORS {

[[gnu::flatten]] inline void gather_rows(const float* source, const std::int32_t* rows, Index count, Index width,
                                         float* destination, Index stride) {
    for (Index row = 0; row < count; ++row, destination += stride) {
        const float* const values = source + rows[row];
        for_each_vector(width, [&](Index i, auto part) { part.store(destination + i, part.load(values + i)); });
    }
}

/// For the instructions that the including source is compiled for.
inline constexpr ConvolutionLoops compiled_convolution_loops{
    gather_rows,
    add_taps,
    find_maxima,
    collect_winnings,
    {depthwise_loops<1>(), depthwise_loops<2>(), depthwise_loops<4>(), depthwise_loops<8>()},
    {winograd_loops<3>, winograd_loops<5>}};

}  // namespace lamina::cpu::inline LAMINA_VECTORS
