#pragma once

#include <lamina/serialization/onnx/import/call.h>

namespace lamina::onnx::importing {

/// A tensor of the graph, as the node that gives it and that node's operands.
class Expression {
public:
    /// Looks through Identity.
    Expression(const Call& call, const std::string& name);

    [[nodiscard]] bool is(std::string_view type) const { return node_ && node_->type == type; }

    /// The node, whose inputs are known.
    [[nodiscard]] Call call() const { return {*node_, call_->scope, call_->builder}; }
    Expression operator[](size_t input) const { return {*call_, node_->inputs.at(input)}; }
    [[nodiscard]] const Value& value() const { return call_->scope.values.at(*name_); }

    /// If it is a constant of one element.
    [[nodiscard]] std::optional<double> number() const;

    /// To within what float32 keeps, and what people write.
    [[nodiscard]] bool is_about(double expected) const;

    bool operator==(const Expression& other) const { return *name_ == *other.name_; }

private:
    const Call* call_;
    const std::string* name_;
    const Node* node_ = nullptr;
};

/// Products, small powers and divisions by numbers, multiplied out.
struct Factors {
    double coefficient = 1;
    std::vector<Expression> terms{};

    /// Takes `atom` as it is.
    void multiply(const Expression& x, const std::optional<Expression>& atom = {}, int depth = 3);
};

/// If the node ends one of the formulas that exporters spell out, such as GELU or layer norm, its one layer.
std::optional<Value> recognise_formula(Call& call);

}  // namespace lamina::onnx::importing
