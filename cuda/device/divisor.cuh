#pragma once

namespace lamina::cuda {

/// Divides numbers below 2^31 with a multiplication and a shift.
struct Divisor {
    unsigned value = 1;
    unsigned multiplier = 1;
    unsigned shift = 0;

    Divisor() = default;
    explicit constexpr Divisor(unsigned divisor) : value(divisor) {
        while ((1ULL << shift) < value) ++shift;
        multiplier = static_cast<unsigned>((((1ULL << shift) - value) << 32U) / value + 1);
    }

    [[nodiscard]] constexpr unsigned quotient_of(unsigned number) const {
        return (static_cast<unsigned>(static_cast<unsigned long long>(number) * multiplier >> 32U) + number) >> shift;
    }
};

}  // namespace lamina::cuda
