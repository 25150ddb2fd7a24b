#include <lamina/cpu/product/packer.h>
#include <lamina/framework/core/host_vector.h>

namespace lamina::cpu {
namespace {

/// What every processor that the build is for has.
struct Baseline {
#ifdef __AVX__
    static constexpr Index lanes = 8;
#else
    static constexpr Index lanes = 4;
#endif
#ifdef __aarch64__
    static constexpr int panel_vectors = 4;
#else
    static constexpr int panel_vectors = 2;
#endif
    using Vector [[gnu::vector_size(lanes * sizeof(float))]] = float;
    using Unaligned [[gnu::vector_size(lanes * sizeof(float)), gnu::aligned(sizeof(float))]] = float;

    static Vector load(const float* from, Index count = lanes) {
        if (count >= lanes) return *reinterpret_cast<const Unaligned*>(from);
#ifdef __AVX2__
        return _mm256_maskload_ps(from, first_lanes(count));
#else
        Vector vector{};
        for (int i = 0; i < count; ++i) vector[i] = from[i];
        return vector;
#endif
    }

    static void store(float* to, Vector vector, Index count) {
        if (count >= lanes)
            *reinterpret_cast<Unaligned*>(to) = vector;
        else
#ifdef __AVX2__
            _mm256_maskstore_ps(to, first_lanes(count), vector);
#else
            for (int i = 0; i < count; ++i) to[i] = vector[i];
#endif
    }

    static Vector broadcast(float value) { return value - Vector{}; }

    static Vector multiply_add(Vector a, Vector b, Vector sum) {
#ifdef __FMA__
        return _mm256_fmadd_ps(a, b, sum);  // Tuning for some processors would keep the compiler from fusing them.
#else
        return a * b + sum;
#endif
    }

#ifdef __AVX2__
    static __m256i first_lanes(Index count) {
        return _mm256_cmpgt_epi32(_mm256_set1_epi32(static_cast<int>(count)),
                                  _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
    }
#endif
};

}  // namespace

const Routines baseline_routines{Baseline::lanes, Baseline::panel_vectors * Baseline::lanes, multiply_tiles<Baseline>,
                                 Packer<Baseline, Packing::Pairs::None>::pack};

}  // namespace lamina::cpu
