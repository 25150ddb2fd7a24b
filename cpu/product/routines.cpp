#include <lamina/cpu/product/packer.h>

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

    static Vector broadcast(float value) { return value - Vector{}; }

    static Vector multiply_add(Vector a, Vector b, Vector sum) {
#ifdef __FMA__
        return _mm256_fmadd_ps(a, b, sum);  // Tuning for some processors would keep the compiler from fusing them.
#else
        return a * b + sum;
#endif
    }
};

}  // namespace

const Routines baseline_routines{Baseline::lanes, Baseline::panel_vectors * Baseline::lanes, multiply_tiles<Baseline>,
                                 Packer<Baseline, Packing::Pairs::None>::pack};

}  // namespace lamina::cpu
