#pragma once

#include <lamina/framework/tensor/convert.h>
#include <lamina/framework/tensor/tensor.h>

#include <algorithm>
#include <array>
#include <optional>

namespace lamina {

struct FoundValue {
    Index sample;  ///< Its place on the first axis.
    double value;
};

/// The first element of a host tensor, of any type, that passes `test`. Allocates nothing.
template <class Test>
std::optional<FoundValue> find_value(const TensorView& tensor, const Test& test) {
    constexpr Index block = 1024;
    const Converter convert = converter(tensor.type, DataType::F64);
    const Index element_bytes = size_of(tensor.type);

    std::array<double, block> values;
    for (Index first = 0; first < tensor.size(); first += block) {
        const Index count = std::min(block, tensor.size() - first);
        convert(static_cast<const std::byte*>(tensor.data) + first * element_bytes, values.data(), count, 1);
        for (Index i = 0; i < count; ++i)
            if (test(values[i])) return FoundValue{(first + i) / tensor.shape.without_first().size(), values[i]};
    }
    return std::nullopt;
}

}  // namespace lamina
