#pragma once

#include <lamina/serialization/onnx/import/view.h>

namespace lamina::onnx::importing {

/// A tensor of the ONNX graph: a view of a layer's output, or of a constant.
struct Value {
    View view;
    std::optional<size_t> layer{};  ///< Its place in the draft. Absent for a constant.
    Tensor data{};                  ///< Of a constant.
    DataType type = DataType::F32;  ///< As the file has it. Layers compute in the network's precision.
    bool is_bool = false;           ///< Then the values are 0 and 1.
    std::string origin{};           ///< The initializer, or its Identity, that a constant is or is cut from.

    [[nodiscard]] bool is_constant() const { return !layer; }
    [[nodiscard]] size_t rank() const { return view.rank(); }
    [[nodiscard]] Index extent(size_t axis) const { return view.extent(axis); }
    [[nodiscard]] Integers extents() const { return view.extents(); }
    [[nodiscard]] Index size() const { return view.size(); }

    [[nodiscard]] Value seen_as(View other) const {
        Value value = *this;
        value.view = std::move(other);
        return value;
    }
    [[nodiscard]] Value transposed(const Order& order) const { return seen_as(view.transposed(order)); }

    /// A constant that fine-tuning leaves as it is.
    [[nodiscard]] Value fixed() const {
        Value value = *this;
        value.origin.clear();
        return value;
    }

    [[nodiscard]] Value typed(DataType new_type, bool holds_bools = false) const {
        Value value = *this;
        value.type = new_type;
        value.is_bool = holds_bools;
        return value;
    }
    [[nodiscard]] Value typed_like(const Value& other) const { return typed(other.type, other.is_bool); }
};

using Values = std::vector<Value>;

}  // namespace lamina::onnx::importing
