#pragma once

// Plain references for the tests of tensors. Their values are small integers, so that results must match exactly.

#include <lamina/framework/tensor/arithmetic.h>

#include "support/catch.h"
#include "support/device.h"

#include <array>
#include <cmath>
#include <limits>
#include <numeric>
#include <vector>

namespace lamina::test {

using Numbers = std::vector<double>;

inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

inline constexpr std::array all_types{DataType::F64, DataType::F32, DataType::F16, DataType::BF16,
                                      DataType::I64, DataType::I32, DataType::I16, DataType::I8,
                                      DataType::U64, DataType::U32, DataType::U16, DataType::U8};

inline Tensor on_device(const TensorView& values, DataType type) { return Tensor::copy_of(values, type, device()); }

inline Tensor holding(const Shape& shape, const Numbers& values, DataType type = DataType::F32) {
    return on_device(Tensor::from(shape, values), type);
}

/// Whole numbers from `low` to `high`.
inline Tensor drawn(const Shape& shape, std::uint64_t seed, DataType type = DataType::F32, double low = -5,
                    double high = 5) {
    return on_device(Tensor::random(shape, seed, low, high + 1, DataType::I32), type);
}

inline Numbers numbers(const TensorView& tensor) { return tensor.to_vector<double>(); }

/// The element of a tensor shaped `part` that element `index` of one shaped `whole` is broadcast from.
inline Index broadcast_index(Index index, const Shape& whole, const Shape& part) {
    Index offset = 0;
    Index stride = 1;
    for (size_t place = 1; place <= part.rank(); ++place) {
        const Index extent = part[part.rank() - place];
        offset += index % whole[whole.rank() - place] % extent * stride;
        index /= whole[whole.rank() - place];
        stride *= extent;
    }
    return offset;
}

/// How many elements differ from `expected`, once that is rounded to the tensor's type.
inline Index mismatches(const TensorView& actual, const Numbers& expected) {
    const Numbers wanted = numbers(Tensor::copy_of(Tensor::from(actual.shape, expected), actual.type));
    return std::inner_product(wanted.begin(), wanted.end(), numbers(actual).begin(), Index{0}, std::plus{},
                              [](double a, double b) { return a != b && !(std::isnan(a) && std::isnan(b)); });
}

}  // namespace lamina::test
