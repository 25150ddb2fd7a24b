#include <lamina/operators/layers/transformer.h>
#include <lamina/serialization/onnx/import/patterns.h>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace lamina::onnx::importing {
namespace {

using Match = std::optional<Expression>;

bool are_close(double a, double b) { return std::abs(a - b) <= 1e-6 * std::abs(b); }

/// x, in a commutative node of x and the number.
Match beside(const Expression& node, std::string_view type, double number) {
    if (!node.is(type)) return std::nullopt;
    if (node[1].is_about(number)) return node[0];
    return node[0].is_about(number) ? Match(node[1]) : std::nullopt;
}

/// x, in x * factor or x / (1 / factor).
Match scaled_by(const Expression& node, double factor) {
    return node.is("Div") && node[1].is_about(1 / factor) ? node[0] : beside(node, "Mul", factor);
}

/// x, in x + 0.044715 x³.
Match cubic_of(const Expression& sum) {
    for (size_t side = 0; side < 2 && sum.is("Add"); ++side) {
        Factors cube;
        cube.multiply(sum[1 - side], sum[side]);
        if (are_close(cube.coefficient, 0.044715) && cube.terms == std::vector(3, sum[side])) return sum[side];
    }
    return std::nullopt;
}

/// x * coefficient * gate(x) is the activation.
struct Gate {
    Expression x;
    const char* activation;
    double coefficient;
};

std::optional<Gate> as_gate(const Expression& gate) {
    if (gate.is("Sigmoid")) return Gate{gate[0], "silu", 1};
    if (gate.is("HardSigmoid") && are_close(gate.call().get<float>("alpha", 0.2F), 1.0 / 6) &&
        gate.call().get<float>("beta", 0.5F) == 0.5F)
        return Gate{gate[0], "hard_swish", 1};
    if (gate.is("Clip") && gate.call().has(1) && gate.call().has(2) && gate[1].is_about(0) && gate[2].is_about(6))
        if (const Match x = beside(gate[0], "Add", 3)) return Gate{*x, "hard_swish", 1.0 / 6};

    const Match curve = beside(gate, "Add", 1);
    if (curve && curve->is("Erf"))
        if (const Match x = scaled_by((*curve)[0], 1 / std::numbers::sqrt2)) return Gate{*x, "gelu", 0.5};
    if (curve && curve->is("Tanh"))
        if (const Match sum = scaled_by((*curve)[0], std::numbers::sqrt2 * std::numbers::inv_sqrtpi))
            if (const Match x = cubic_of(*sum)) return Gate{*x, "gelu_tanh", 0.5};
    return std::nullopt;
}

Factors factors_of(const Call& call, const Match& atom) {
    Factors factors;
    factors.multiply({call, call.node.inputs[0]}, atom);
    const Expression second(call, call.node.inputs[1]);
    if (call.node.type == "Mul")
        factors.multiply(second, atom);
    else
        factors.coefficient /= second.number().value_or(0);
    return factors;
}

std::optional<Value> recognise_gated(Call& call) {
    for (const Expression& term : factors_of(call, std::nullopt).terms) {
        const std::optional<Gate> gate = as_gate(term);
        if (!gate || gate->x.value().is_constant()) continue;
        const Factors factors = factors_of(call, gate->x);
        if (are_close(factors.coefficient, gate->coefficient) &&
            std::ranges::is_permutation(factors.terms, std::array{gate->x, term}))
            return activate(call.builder, gate->x.value(), gate->activation);
    }
    return std::nullopt;
}

/// The one axis along which it is a mean that keeps its axis.
std::optional<size_t> axis_of_mean(const Expression& mean) {
    if (!mean.is("ReduceMean") || !mean.call().flag("keepdims", true)) return std::nullopt;
    const Integers axes = mean.call().list("axes", 1);
    return axes.size() == 1 ? std::optional(axis_among(axes.front(), mean.value().rank())) : std::nullopt;
}

/// x / root, where root is sqrt(mean(x²) + epsilon).
std::optional<Value> recognise_norm(Builder& builder, const Expression& x, const Expression& root) {
    if (!root.is("Sqrt") || !root[0].is("Add") || x.value().is_constant()) return std::nullopt;
    const Expression mean_square = root[0][0];
    const std::optional<double> epsilon = root[0][1].number();
    const std::optional<size_t> axis = axis_of_mean(mean_square);
    if (!epsilon || !axis || *epsilon < 0) return std::nullopt;
    Factors square;
    square.multiply(mean_square[0], x);
    if (square.coefficient != 1 || square.terms != std::vector(2, x) || mean_square.value().rank() != x.value().rank())
        return std::nullopt;

    if (x.is("Sub") && axis_of_mean(x[1]) == axis && x[1][0] == x[0])
        return builder.apply_along(x[0].value(), *axis, LayerNorm{.epsilon = *epsilon, .bias = false});
    return builder.apply_along(x.value(), *axis, RmsNorm{.epsilon = *epsilon});
}

/// Each channel of x times a number plus a number, joined again, as GoogLeNet and Inception transform their input.
std::optional<Value> recognise_channel_scaling(Call& call) {
    const Index channels = std::ssize(call.node.inputs);
    const auto is_axis_one = [](const Call& other) { return other.get<Index>("axis", 0) == 1; };
    Match x;
    std::vector<double> factors;
    std::vector<double> terms;
    for (const std::string& name : call.node.inputs) {
        const Expression sum(call, name);
        if (!sum.is("Add") || !sum[1].number() || !sum[0].is("Mul") || !sum[0][1].number()) return std::nullopt;
        const Expression plane = sum[0][0];
        if (!plane.is("Unsqueeze") || plane.call().list("axes", 1) != Integers{1} || !plane[0].is("Gather") ||
            !is_axis_one(plane[0].call()) || plane[0][1].number() != std::ssize(terms) || (x && x != plane[0][0]))
            return std::nullopt;
        x = plane[0][0];
        factors.push_back(sum[0][1].number().value_or(1));
        terms.push_back(sum[1].number().value_or(0));
    }
    if (!x || !is_axis_one(call) || x->value().rank() != call.input().rank() || x->value().extent(1) != channels)
        return std::nullopt;
    Integers extents(x->value().rank() - 1, 1);
    extents.front() = channels;
    const Value scaled = times(call.builder, x->value(), call.constants.of(extents, factors));
    return plus(call.builder, scaled, call.constants.of(extents, terms));
}

}  // namespace

Expression::Expression(const Call& call, const std::string& name) : call_(&call), name_(&name) {
    constexpr int longest_chain = 8;
    for (int step = 0; step < longest_chain; ++step) {
        const auto producer = call.scope.producers.find(*name_);
        node_ = producer == call.scope.producers.end() ? nullptr : producer->second;
        if (!is("Identity")) return;
        name_ = &node_->inputs.front();
    }
    node_ = nullptr;
}

std::optional<double> Expression::number() const {
    if (!value().is_constant() || value().size() != 1) return std::nullopt;
    return call_->constants.numbers(value()).front();
}

bool Expression::is_about(double expected) const {
    const std::optional<double> actual = number();
    return actual && are_close(*actual, expected);
}

void Factors::multiply(const Expression& x, const std::optional<Expression>& atom, int depth) {
    const bool opens = depth > 0 && x != atom;
    if (const std::optional<double> number = x.number()) {
        coefficient *= *number;
    } else if (opens && x.is("Mul")) {
        multiply(x[0], atom, depth - 1);
        multiply(x[1], atom, depth - 1);
    } else if (opens && x.is("Div") && x[1].number()) {
        multiply(x[0], atom, depth - 1);
        coefficient /= x[1].number().value_or(1);
    } else if (opens && x.is("Pow") && (x[1].number() == 2 || x[1].number() == 3)) {
        terms.insert(terms.end(), x[1].number() == 2 ? 2 : 3, x[0]);
    } else {
        terms.push_back(x);
    }
}

std::optional<Value> recognise_formula(Call& call) {
    if (call.node.type == "Concat") return recognise_channel_scaling(call);
    const bool divides = call.node.type == "Div";
    if (!divides && call.node.type != "Mul") return std::nullopt;
    const Expression first(call, call.node.inputs[0]);
    const Expression second(call, call.node.inputs[1]);
    if (divides && !second.number()) return recognise_norm(call.builder, first, second);
    if (!divides && second.is("Reciprocal")) return recognise_norm(call.builder, first, second[0]);
    if (!divides && second.is("Div") && second[0].number() == 1) return recognise_norm(call.builder, first, second[1]);
    return recognise_gated(call);
}

}  // namespace lamina::onnx::importing
