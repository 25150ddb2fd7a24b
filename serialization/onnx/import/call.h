#pragma once

#include <lamina/framework/core/fail.h>
#include <lamina/serialization/onnx/import/algebra.h>

#include <unordered_map>

namespace lamina::onnx::importing {

/// What is known of the graph's tensors, by their names.
struct Scope {
    /// What a Pad adds zeros to, for a convolution to pad it instead.
    struct Padded {
        Value source;
        Integers pads;
    };

    Index opset = 0;
    std::unordered_map<std::string, Value> values{};
    std::unordered_map<std::string, const Node*> producers{};
    std::unordered_map<std::string, Padded> paddings{};
};

/// A node with its inputs, while it is translated. Each accessor throws if the node is not as it expects.
struct Call {
    const Node& node;
    Scope& scope;
    Builder& builder;
    Constants& constants = builder.constants;

    [[nodiscard]] bool has(size_t input) const { return input < node.inputs.size() && !node.inputs[input].empty(); }
    [[nodiscard]] const Value& input(size_t position = 0) const;
    [[nodiscard]] Values inputs() const;

    /// Of floats, or else a constant.
    [[nodiscard]] const Value& real(size_t position = 0) const;
    [[nodiscard]] const Value& constant(size_t position) const;
    [[nodiscard]] double number(size_t position) const;

    /// An attribute in older opsets, and an input in newer ones. Empty if it is absent.
    [[nodiscard]] Integers list(const std::string& attribute, size_t position) const;

    template <class T>
    [[nodiscard]] T get(const std::string& attribute, std::optional<T> otherwise = {}) const {
        const auto found = node.attributes.find(attribute);
        if (found == node.attributes.end() && otherwise) return *otherwise;
        if (found == node.attributes.end() || !std::holds_alternative<T>(found->second))
            fail("its attribute '{}' is missing, or of the wrong type", attribute);
        return std::get<T>(found->second);
    }
    [[nodiscard]] bool flag(const std::string& attribute, bool otherwise = false) const {
        return get<Index>(attribute, otherwise) != 0;
    }
};

/// Counts a negative one from the end.
size_t axis_among(Index axis, size_t rank);

/// Throws if one comes twice.
Order axes_among(const Integers& axes, size_t rank);

void require_rank(const Value& x, size_t least, size_t most = 64);

/// How to translate one of ONNX's operators.
struct Translator {
    /// The attributes that it understands, between spaces. "mode=edge|wrap" allows only those values.
    std::string_view attributes;

    /// Gives the first outputs, or all.
    std::function<Values(Call&)> translate;
};

using Translators = std::map<std::string_view, Translator>;

/// For an operator with one output.
Translator single(std::string_view attributes, std::function<Value(Call&)> translate);

void add_shape_translators(Translators& translators);
void add_elementwise_translators(Translators& translators);
void add_product_translators(Translators& translators);
void add_window_translators(Translators& translators);
void add_normalizing_translators(Translators& translators);
void add_recurrent_translators(Translators& translators);

/// Whether x is not 0, as 0 or 1.
Value is_nonzero(Builder& builder, const Value& x);

}  // namespace lamina::onnx::importing
