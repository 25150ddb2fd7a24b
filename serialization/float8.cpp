#include <lamina/serialization/float8.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace lamina {

const Float8Format* Float8Format::named(std::string_view name) {
    static constexpr std::array<Float8Format, 4> formats{{{"F8_E4M3", 3, 7, Specials::AllOnes},
                                                          {"F8_E5M2", 2, 15, Specials::Ieee},
                                                          {"F8_E4M3FNUZ", 3, 8, Specials::NegativeZero},
                                                          {"F8_E5M2FNUZ", 2, 16, Specials::NegativeZero}}};
    const auto* const found = std::ranges::find(formats, name, &Float8Format::name);
    return found == formats.end() ? nullptr : found;
}

float Float8Format::value_of(unsigned bits) const {
    constexpr unsigned sign_bit = 0x80;
    constexpr unsigned all_ones = 0x7F;
    constexpr float nan = std::numeric_limits<float>::quiet_NaN();
    const float sign = bits >= sign_bit ? -1 : 1;
    const unsigned unit = 1U << static_cast<unsigned>(mantissa_bits);
    const unsigned exponent = (bits & all_ones) / unit;
    const unsigned mantissa = bits % unit;

    if (specials == Specials::AllOnes && (bits & all_ones) == all_ones) return nan;
    if (specials == Specials::NegativeZero && bits == sign_bit) return nan;
    if (specials == Specials::Ieee && exponent == all_ones / unit)
        return mantissa == 0 ? sign * std::numeric_limits<float>::infinity() : nan;
    return sign * std::ldexp(static_cast<float>(exponent == 0 ? mantissa : unit + mantissa),
                             static_cast<int>(std::max(exponent, 1U)) - exponent_bias - mantissa_bits);
}

Tensor Float8Format::widened(const TensorView& bytes) const {
    std::array<float, 256> table{};
    for (unsigned bits = 0; bits < table.size(); ++bits) table[bits] = value_of(bits);
    Tensor values = Tensor::uninitialized(bytes.shape);
    std::ranges::transform(bytes.values<std::uint8_t>(), values.values<float>().begin(),
                           [&](std::uint8_t bits) { return table[bits]; });
    return values;
}

}  // namespace lamina
