#include <lamina/cpu/product/packer.h>

#include <immintrin.h>

namespace lamina::cpu {
namespace {

struct Avx512 {
    static constexpr Index lanes = 16;
    static constexpr int panel_vectors = 4;
    using Vector [[gnu::vector_size(64)]] = float;

    static Vector broadcast(float value) { return _mm512_set1_ps(value); }
    static Vector multiply_add(Vector a, Vector b, Vector sum) { return _mm512_fmadd_ps(a, b, sum); }
};

struct Avx512Bf16 : Avx512 {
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
        Packer<Avx512Bf16, Packing::Pairs::AlongLines>::pack(packing);
    else
        Packer<Avx512Bf16, Packing::Pairs::AcrossLines>::pack(packing);
}

constexpr Index width = Avx512::panel_vectors * Avx512::lanes;

}  // namespace

const Routines avx512_routines{Avx512::lanes, width, multiply_tiles<Avx512>,
                               Packer<Avx512, Packing::Pairs::None>::pack};
const Routines avx512_bf16_routines{Avx512::lanes, width, multiply_tiles<Avx512Bf16>, pack_pairs};

}  // namespace lamina::cpu
