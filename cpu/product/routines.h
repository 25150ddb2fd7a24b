#pragma once

// The innermost loops of products, of which there is a set for each kind of instructions.

#include <lamina/cpu/product/product.h>

namespace lamina::cpu {

/// A copy of `lines` runs of `length` floats into a matrix of words.
struct Packing {
    /// Which two values share a word.
    enum class Pairs : std::uint8_t { None, AlongLines, AcrossLines };

    const float* source;
    Index source_stride;
    Index lines;
    Index length;
    Pairs pairs;
    bool transposes;  ///< Whether lines become columns.
    Word* destination;
    Index destination_stride;  ///< 0 for panels.
};

struct Routines {
    Index lanes;
    Index panel_width;
    void (*multiply)(const TileProduct&);
    void (*pack)(const Packing&);
};

extern const Routines baseline_routines;
extern const Routines avx512_routines;
extern const Routines avx512_bf16_routines;

}  // namespace lamina::cpu
