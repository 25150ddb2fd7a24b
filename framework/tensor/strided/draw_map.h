#pragma once

// Random draws that agree to the last bit on every device. They avoid the mathematical libraries, which differ, and
// spell out each fused multiply-add, which compilers would otherwise place as they like.

#include <lamina/framework/core/random.h>

#ifndef __CUDACC_RTC__
#include <cmath>
#endif

namespace lamina::strided {

#ifndef __CUDACC_RTC__
using std::fabs;
using std::floor;
using std::fma;
using std::sqrt;
#endif

/// Two independent sequences, since a draw may need more than 32 bits.
class Draws {
public:
    explicit constexpr Draws(unsigned long long seed) : first_(seed), second_(first_.branch(0)) {}

    /// In [0, 1), with all the digits of T.
    template <class T>
    [[nodiscard]] T uniform(unsigned position) const {
        const T coarse = first_.uniform(position);
        if constexpr (sizeof(T) == sizeof(float))
            return coarse;
        else
            return fma(static_cast<T>(static_cast<int>(second_.bits(position) >> 3U)), 0x1p-53, coarse);
    }

    /// Standard normal, by Box and Muller's method: an even position and the next are the coordinates of one point.
    [[nodiscard]] float normal(unsigned position) const {
        const unsigned bits = first_.bits(position / 2);
        const float never_zero = static_cast<float>(static_cast<int>(bits >> 8U | 1U)) * 0x1p-24F;

        // In half turns. A spare bit chooses the half of the circle, and a cosine is the sine of the complement.
        const float angle = second_.uniform(position / 2) - 0.5F;
        const float complement = (0.5F - fabs(angle)) * static_cast<float>(static_cast<int>(bits & 2U) - 1);
        const unsigned odd = 0U - position % 2;  // A branch would not vectorise.
        const auto chosen = __builtin_bit_cast(float, (bits_of(complement) & odd) | (bits_of(angle) & ~odd));
        return sqrt(squared_radius(never_zero)) * sine(chosen);
    }

private:
    static unsigned bits_of(float x) { return __builtin_bit_cast(unsigned, x); }

    /// From the highest power down. Those below are least-squares fits at Chebyshev's nodes, good to 2e-7.
    template <class... Floats>
    static float polynomial(float x, float sum, Floats... coefficients) {
        ((sum = fma(sum, x, coefficients)), ...);
        return sum;
    }

    // -2 ln x. With x = 2^e (1 + t), and 1 + t within a factor of sqrt(2) of 1, that is e (-2 ln 2) + t P(t).
    static float squared_radius(float x) {
        constexpr unsigned root_of_half = 0x3f3504f3U;
        const int exponent = static_cast<int>(bits_of(x) - root_of_half) >> 23;
        const float t = __builtin_bit_cast(float, bits_of(x) - (static_cast<unsigned>(exponent) << 23U)) - 1;
        const float ratio = polynomial(t, 0.202681139F, -0.324683785F, 0.344940275F, -0.397971302F, 0.49940142F,
                                       -0.666702271F, 1.00000727F, -1.99999988F);
        return fma(ratio, t, static_cast<float>(exponent) * -1.38629436F);
    }

    // Of half turns, within a right angle of zero.
    static float sine(float x) {
        // NOLINTNEXTLINE(modernize-use-std-numbers): device code has no standard library.
        return x * polynomial(x * x, 0.0776576623F, -0.598291278F, 2.55007744F, -5.1677103F, 3.14159274F);
    }

    RandomSequence first_;
    RandomSequence second_;
};

}  // namespace lamina::strided
