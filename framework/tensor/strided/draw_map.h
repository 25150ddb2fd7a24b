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
        const auto odd = static_cast<float>(static_cast<int>(position % 2));  // A branch would not vectorise.
        return sqrt(-2 * logarithm(never_zero)) * sine(fma(odd, complement, (1 - odd) * angle) * pi);
    }

private:
    // NOLINTBEGIN(modernize-use-std-numbers): device code has no standard library.
    static constexpr float pi = 3.14159265F;
    static constexpr float ln2 = 0.693147181F;
    // NOLINTEND(modernize-use-std-numbers)

    // With x = m 2^e and m in [1/2, 1): e ln 2 + 2 atanh((m - 1) / (m + 1)).
    static float logarithm(float x) {
        const auto bits = __builtin_bit_cast(unsigned, x);
        const auto exponent = static_cast<float>(static_cast<int>(bits >> 23U) - 126);
        const auto mantissa = __builtin_bit_cast(float, (bits & 0x007fffffU) | 0x3f000000U);
        const float ratio = (mantissa - 1) / (mantissa + 1);
        float series = 0;
        for (int power = 13; power > 0; power -= 2) series = fma(series, ratio * ratio, 2 / static_cast<float>(power));
        return fma(series, ratio, exponent * ln2);
    }

    // Taylor's series, which is enough within a right angle of zero.
    static float sine(float x) {
        float series = 1;
        for (int power = 13; power > 1; power -= 2)
            series = fma(series * (x * x), -1 / static_cast<float>(power * (power - 1)), 1.0F);
        return series * x;
    }

    RandomSequence first_;
    RandomSequence second_;
};

}  // namespace lamina::strided
