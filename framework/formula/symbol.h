#pragma once

// Elementwise formulas are written once, as ordinary functions of Symbols. Calling one records the arithmetic, which
// the CPU then interprets and the GPU compiles, in both cases fused with its neighbours.

#include <lamina/framework/tensor/tensor.h>

#include <cstdint>
#include <memory>
#include <vector>

namespace lamina {

enum class Operation : std::uint8_t {
    Constant,
    Scalar,   ///< A tensor's first value.
    Channel,  ///< A tensor's value for this element's channel.
    Element,  ///< A tensor's value for this element.
    Random,
    Sum,
    SumOverRanks,
    Add,
    Subtract,
    Multiply,
    Divide,
    Negate,
    Abs,
    Sqrt,
    Exp,
    Expm1,
    Log,
    Log1p,
    Tanh,
    Erf,
    IfLess,         ///< a < b ? c : d
    IfLessOrEqual,  ///< a <= b ? c : d
};

/// A value in a formula.
class Symbol {
public:
    struct Term {
        Operation operation = Operation::Constant;
        std::vector<Symbol> operands{};
        double constant = 0;
        TensorRef tensor = nullptr;
        Index first = 0;  ///< Where a Random starts in its sequence.
    };

    Symbol(double constant = 0) : Symbol(Term{.constant = constant}) {}
    explicit Symbol(Term term) : term_(std::make_shared<const Term>(std::move(term))) {}

    static Symbol element(TensorRef tensor) { return Symbol({.operation = Operation::Element, .tensor = tensor}); }

    static Symbol scalar(TensorRef tensor) { return Symbol({.operation = Operation::Scalar, .tensor = tensor}); }

    /// The values for the channels start at element `first`.
    static Symbol channel(TensorRef tensor, Index first = 0) {
        return Symbol({.operation = Operation::Channel, .constant = static_cast<double>(first), .tensor = tensor});
    }

    /// Uniform in [0, 1) for each element. `state` holds a seed and a counter; each `label` has its own values,
    /// of which the `first` ones are skipped.
    static Symbol random(TensorRef state, std::uint32_t label, Index first = 0) {
        return Symbol(
            {.operation = Operation::Random, .constant = static_cast<double>(label), .tensor = state, .first = first});
    }

    static Symbol apply(Operation operation, std::vector<Symbol> operands) {
        return Symbol({.operation = operation, .operands = std::move(operands)});
    }

    [[nodiscard]] const Term& term() const { return *term_; }

    /// The tensor that this merely reads, element for element; otherwise null.
    [[nodiscard]] TensorRef as_tensor() const {
        return term_->operation == Operation::Element ? term_->tensor : nullptr;
    }

    friend Symbol operator+(const Symbol& a, const Symbol& b) { return apply(Operation::Add, {a, b}); }
    friend Symbol operator-(const Symbol& a, const Symbol& b) { return apply(Operation::Subtract, {a, b}); }
    friend Symbol operator*(const Symbol& a, const Symbol& b) { return apply(Operation::Multiply, {a, b}); }
    friend Symbol operator/(const Symbol& a, const Symbol& b) { return apply(Operation::Divide, {a, b}); }
    friend Symbol operator-(const Symbol& x) { return apply(Operation::Negate, {x}); }

    friend Symbol abs(const Symbol& x) { return apply(Operation::Abs, {x}); }
    friend Symbol sqrt(const Symbol& x) { return apply(Operation::Sqrt, {x}); }
    friend Symbol exp(const Symbol& x) { return apply(Operation::Exp, {x}); }
    friend Symbol expm1(const Symbol& x) { return apply(Operation::Expm1, {x}); }
    friend Symbol log(const Symbol& x) { return apply(Operation::Log, {x}); }
    friend Symbol log1p(const Symbol& x) { return apply(Operation::Log1p, {x}); }
    friend Symbol tanh(const Symbol& x) { return apply(Operation::Tanh, {x}); }
    friend Symbol erf(const Symbol& x) { return apply(Operation::Erf, {x}); }

    /// Over all the elements of each channel.
    friend Symbol sum(const Symbol& x) { return apply(Operation::Sum, {x}); }

    /// Of a value for each channel, over the ranks that share the batch. Only for a plan that has a collective.
    friend Symbol sum_over_ranks(const Symbol& x) { return apply(Operation::SumOverRanks, {x}); }

private:
    std::shared_ptr<const Term> term_;
};

/// For `where`. A comparison with NaN is false.
struct Comparison {
    Operation operation;
    Symbol left;
    Symbol right;
};

inline Comparison operator<(const Symbol& a, const Symbol& b) { return {Operation::IfLess, a, b}; }
inline Comparison operator<=(const Symbol& a, const Symbol& b) { return {Operation::IfLessOrEqual, a, b}; }
inline Comparison operator>(const Symbol& a, const Symbol& b) { return b < a; }
inline Comparison operator>=(const Symbol& a, const Symbol& b) { return b <= a; }

inline Symbol where(const Comparison& test, const Symbol& then, const Symbol& otherwise) {
    return Symbol::apply(test.operation, {test.left, test.right, then, otherwise});
}

/// -1, 0 or 1.
inline Symbol sign_of(const Symbol& x) { return where(x > 0, 1, where(x < 0, -1, 0)); }

}  // namespace lamina
