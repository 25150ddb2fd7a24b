#pragma once

// Conversions that compilers vectorise, unlike Eigen's.

#include <lamina/framework/tensor/data_type.h>

#include <bit>
#include <cmath>

namespace lamina {

inline float widened(BFloat16 value) { return std::bit_cast<float>(std::uint32_t{value.bits} << 16U); }

/// To the nearest, and on a tie to the even one.
inline BFloat16 to_bfloat16(float value) {
    constexpr std::uint32_t quiet = 0x00400000;
    const auto bits = std::bit_cast<std::uint32_t>(value);
    const std::uint32_t rounded = std::isnan(value) ? bits | quiet : bits + 0x7fffU + (bits >> 16U & 1U);
    return {static_cast<std::uint16_t>(rounded >> 16U)};
}

}  // namespace lamina
