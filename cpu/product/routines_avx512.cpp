#include <lamina/cpu/product/packer.h>

namespace lamina::cpu {
namespace {

/// The `Set` for words that are two bfloat16.
struct PairedWords {
    static Vector multiply_add(Vector a, Vector b, Vector sum) {
        return _mm512_dpbf16_ps(sum, reinterpret_cast<__m512bh>(a), reinterpret_cast<__m512bh>(b));
    }

    static Vector pair_neighbours(Vector first, Vector second) {
        return reinterpret_cast<Vector>(_mm512_cvtne2ps_pbh(second, first));
    }

    static Vector pair_lanes(Vector first, Vector second) {
        using Halves [[gnu::vector_size(64)]] = std::uint16_t;
        const auto halves = reinterpret_cast<Halves>(pair_neighbours(first, second));
        return reinterpret_cast<Vector>(__builtin_shufflevector(halves, halves, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5,
                                                                21, 6, 22, 7, 23, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28,
                                                                13, 29, 14, 30, 15, 31));
    }
};

void pack_pairs(const Packing& packing) {
    if (packing.pairs == Packing::Pairs::AlongLines)
        Packer<PairedWords, Packing::Pairs::AlongLines>::pack(packing);
    else
        Packer<PairedWords, Packing::Pairs::AcrossLines>::pack(packing);
}

}  // namespace

constinit const Routines avx512_routines = compiled_routines;
constinit const Routines avx512_bf16_routines{lanes, compiled_routines.panel_width, multiply_tiles<PairedWords>,
                                              pack_pairs};

}  // namespace lamina::cpu
