#pragma once

#include <lamina/framework/tensor/tensor.h>

#include <string_view>

namespace lamina {

/// A float of one byte. Nothing computes in these, so they are widened as they are read.
struct Float8Format {
    enum class Specials : std::uint8_t {
        Ieee,          ///< The highest exponent holds the infinities and NaN.
        AllOnes,       ///< Only that is NaN.
        NegativeZero,  ///< Only that is NaN.
    };

    std::string_view name;  ///< In a safetensors file.
    int mantissa_bits;
    int exponent_bias;
    Specials specials;

    /// Null if there is none.
    static const Float8Format* named(std::string_view name);

    [[nodiscard]] float value_of(unsigned bits) const;

    /// From uint8 to float32, exactly.
    [[nodiscard]] Tensor widened(const TensorView& bytes) const;
};

}  // namespace lamina
