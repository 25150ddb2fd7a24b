#pragma once

#include <lamina/framework/core/fields.h>
#include <lamina/framework/tensor/tensor.h>

#include <optional>
#include <vector>

namespace lamina {

/// A tensor as JSON holds it, bit for bit.
struct TensorRecord {
    Shape shape{};
    DataType type = DataType::F32;
    Layout layout = Layout::ChannelsLast;
    bool propagates_nan = true;
    Shape max_shape = shape;  ///< How large the owner expects it to grow. Only carried along.
    std::optional<std::vector<std::byte>> bytes{};

    static TensorRecord of(const TensorView& tensor);
    static TensorRecord without_values(const TensorView& tensor);

    /// Zeros, if there are no bytes.
    [[nodiscard]] Tensor build(Device device = Device::Cpu) const;

    /// Both throw if the strides, the maximum shape or the count of bytes does not fit the shape.
    static TensorRecord from_JSON(const Json& json);
    [[nodiscard]] Json to_JSON() const;
};

}  // namespace lamina
