// Arithmetic, comparisons and activations.

#include <lamina/operators/layers/arithmetic.h>
#include <lamina/operators/layers/basic.h>
#include <lamina/operators/layers/transformer.h>
#include <lamina/serialization/onnx/import/call.h>

#include <algorithm>
#include <cmath>

namespace lamina::onnx::importing {
namespace {

using Arguments = std::span<const double>;
using Fold = double (*)(Arguments);
using Binary = Value (*)(Builder&, const Value&, const Value&);

Value as_bools(const Value& x) { return x.typed(DataType::U8, true); }

bool is_about(float actual, double expected) { return std::abs(actual - expected) <= 1e-6 * expected; }

Value magnitude(Builder& builder, const Value& x) {
    if (!x.is_constant()) return activate(builder, x, "abs");
    return builder.constants.computed({x}, x.type, [](Arguments a) { return std::abs(a[0]); });
}

Value reciprocal(Builder& builder, const Value& x) {
    if (!x.is_constant()) return activate(builder, x, "reciprocal");
    return builder.constants.computed({x}, DataType::F64, [](Arguments a) { return 1 / a[0]; });
}

Value quotient(Builder& builder, const Value& a, const Value& b) { return times(builder, a, reciprocal(builder, b)); }

Value power(Builder& builder, const Value& x, const Value& exponent) {
    if (!exponent.is_constant() || exponent.size() != 1) fail("is supported only with one constant exponent");
    const double n = builder.constants.numbers(exponent).front();
    const double size = std::abs(n);
    if (size != 0.5 && size != 1 && size != 2 && size != 3 && size != 4)
        fail("the exponent {} is not supported, only 0.5, 1, 2, 3, 4 and their negatives", n);
    const Value base = builder.reshape(x, broadcast(x.extents(), exponent.extents()));
    Value result = size == 0.5 ? activate(builder, base, "sqrt") : base;
    for (int factors = 1; factors < size; ++factors) result = times(builder, result, base);
    return n < 0 ? reciprocal(builder, result) : result;
}

Value minimum(Builder& builder, const Value& a, const Value& b) {
    return combine(builder, Minimum{}, {a.fixed(), b.fixed()});
}
Value maximum(Builder& builder, const Value& a, const Value& b) {
    return combine(builder, Maximum{}, {a.fixed(), b.fixed()});
}

/// From left to right. `fold` serves constants, and `compute` floats that depend on the samples.
Value calculate(Call& call, Fold fold, Binary compute) {
    Value result = call.real(0);
    for (size_t i = 1; i < call.node.inputs.size(); ++i) {
        const bool folds = result.is_constant() && call.input(i).is_constant();
        result = folds ? call.constants.computed({result, call.input(i)}, result.type, fold)
                       : compute(call.builder, result, call.real(i)).typed_like(result);
    }
    return result;
}

Translator variadic(Fold fold, Binary compute) {
    return single("", [=](Call& call) { return calculate(call, fold, compute); });
}

Translator arithmetic(Fold fold, Binary compute) {
    return single("", [=](Call& call) {
        if (call.node.inputs.size() != 2) fail("takes two inputs");
        return calculate(call, fold, compute);
    });
}

double sum_of(Arguments x) { return x[0] + x[1]; }

Value translate_mean(Call& call) {
    const Value sum = calculate(call, sum_of, plus);
    return times(call.builder, sum, 1.0 / static_cast<double>(call.node.inputs.size()));
}

Value translate_remainder(Call& call) {
    const bool has_sign_of_divisor = !call.flag("fmod");
    return call.constants.computed({call.constant(0), call.constant(1)}, call.input().type, [&](Arguments x) {
        const double rest = std::fmod(x[0], x[1]);
        return has_sign_of_divisor && rest * x[1] < 0 ? rest + x[1] : rest;
    });
}

Value indicator(Builder& builder, const Value& test, double then, double otherwise) {
    return choose(builder, test, builder.constants.scalar(then), builder.constants.scalar(otherwise));
}

/// Positive unless it is NaN.
Value above_zero(Builder& builder, const Value& x) {
    return plus(builder, magnitude(builder, x), builder.constants.scalar(1));
}

/// 0 where the test is positive or an operand is NaN, and otherwise 1.
Value unless(Builder& builder, const Value& test, const Value& a, const Value& b) {
    if (!is_floating(a.is_constant() ? b.type : a.type)) return indicator(builder, test, 0, 1);
    const Value are_numbers = indicator(builder, plus(builder, above_zero(builder, a), magnitude(builder, b)), 1, 0);
    return choose(builder, test, builder.constants.scalar(0), are_numbers);
}

Value is_greater(Builder& builder, const Value& a, const Value& b) {
    return indicator(builder, minus(builder, a, b), 1, 0);
}
Value is_less(Builder& builder, const Value& a, const Value& b) { return is_greater(builder, b, a); }
Value is_at_most(Builder& builder, const Value& a, const Value& b) {
    return unless(builder, minus(builder, a, b), a, b);
}
Value is_at_least(Builder& builder, const Value& a, const Value& b) { return is_at_most(builder, b, a); }
Value is_equal(Builder& builder, const Value& a, const Value& b) {
    return unless(builder, magnitude(builder, minus(builder, a, b)), a, b);
}
Value is_unequal(Builder& builder, const Value& a, const Value& b) {
    return activate(builder, is_equal(builder, a, b), "not");
}

/// No layer but an embedding reads token ids, so the answer for each id is looked up.
Value compare_ids(Builder& builder, const Value& ids, double number, Fold fold) {
    const Index vocabulary = builder.vocabularies.at(layer_of(ids));
    builder.constants.charge(vocabulary, sizeof(double));
    std::vector<double> answers(static_cast<size_t>(vocabulary));
    const auto answer = [&](Index id) { return fold(std::array{static_cast<double>(id), number}); };
    const bool negates = answer(-1) != 0;  // Padding embeds to 0.
    for (Index id = 0; id < vocabulary; ++id) answers[id] = negates ? 1 - answer(id) : answer(id);
    Value result = ids;
    result.layer = builder.add(frozen(Embedding{.vocabulary = vocabulary, .features = 1}),
                               {{layer_of(ids), builder.source_of(ids).shape}},
                               {{"weight", builder.constants.of({vocabulary, 1}, answers)}});
    return negates ? activate(builder, result, "not") : result;
}

Value compare(Builder& builder, const Value& a, const Value& b, Fold fold, Binary compute) {
    Constants& constants = builder.constants;
    if (a.is_constant() && b.is_constant()) return as_bools(constants.computed({a, b}, DataType::U8, fold));
    if (a.layer && builder.vocabularies.contains(*a.layer) && b.is_constant() && b.size() == 1 && b.rank() <= a.rank())
        return as_bools(compare_ids(builder, a, constants.numbers(b).front(), fold));
    const auto operand = [&](const Value& x) {
        if (!x.is_constant()) return x;
        if (!is_floating(x.type) && !constants.all_of(x, [](double number) { return std::abs(number) < 0x1p24; }))
            fail("is supported only with integers below 2^24, which floats tell apart");
        return constants.converted(x.fixed(), DataType::F64);
    };
    return as_bools(compute(builder, operand(a), operand(b)));
}

template <class Relation>
double holds(Arguments x) {
    return Relation()(x[0], x[1]) ? 1 : 0;
}

template <class Relation>
Translator comparison(Binary compute) {
    return single(
        "", [=](Call& call) { return compare(call.builder, call.input(0), call.input(1), holds<Relation>, compute); });
}

Value translate_not(Call& call) {
    const Value& x = call.input();
    if (!x.is_constant()) return activate(call.builder, x, "not");
    return as_bools(call.constants.computed({x}, x.type, [](Arguments a) { return 1 - a[0]; }));
}

Value translate_is_nan(Call& call) {
    const Value& x = call.real();
    if (!x.is_constant()) return as_bools(indicator(call.builder, above_zero(call.builder, x), 0, 1));
    return as_bools(call.constants.computed({x}, DataType::U8, [](Arguments a) { return std::isnan(a[0]) ? 1 : 0; }));
}

Value translate_where(Call& call) {
    const Values x{call.input(0), call.input(1), call.input(2)};
    if (!std::ranges::all_of(x, &Value::is_constant)) return choose(call.builder, x[0], x[1], x[2]);
    return call.constants.computed(x, x[1].type, [](Arguments a) { return a[0] != 0 ? a[1] : a[2]; }).typed_like(x[1]);
}

/// Without an activation, it takes only constants.
Translator unary(double (*fold)(double), const char* activation = nullptr) {
    return single("", [=](Call& call) {
        if (activation && !call.input().is_constant()) return activate(call.builder, call.real(), activation);
        return call.constants.computed({call.constant(0)}, call.input().type, [&](Arguments x) { return fold(x[0]); });
    });
}

Translator activation(const char* function) {
    return single("", [=](Call& call) { return activate(call.builder, call.real(), function); });
}

Value translate_clip(Call& call) {
    Builder& builder = call.builder;
    const auto bound = [&](size_t input, const char* attribute, float otherwise) {
        return call.has(input) ? call.real(input) : call.constants.scalar(call.get<float>(attribute, otherwise));
    };
    const Values x{call.real(), bound(1, "min", std::numeric_limits<float>::lowest()),
                   bound(2, "max", std::numeric_limits<float>::max())};
    if (std::ranges::all_of(x, &Value::is_constant))
        return call.constants.computed(x, x[0].type, [](Arguments a) { return std::min(std::max(a[0], a[1]), a[2]); });

    const auto number = [&](const Value& limit) {
        return limit.is_constant() && limit.size() == 1 ? call.constants.numbers(limit).front() : std::nan("");
    };
    const double lower = number(x[1]);
    const double upper = number(x[2]);
    if (!std::isfinite(lower + upper)) return minimum(builder, maximum(builder, x[0], x[1]), x[2]);
    if (lower == 0 && upper == 6) return activate(builder, x[0], "relu6");
    return builder.apply(x[0], Bounding{.lower = std::min(lower, upper), .upper = upper});
}

Value translate_leaky_relu(Call& call) {
    const auto slope = call.get<float>("alpha", 0.01F);
    return slope == 0.01F ? activate(call.builder, call.real(), "leaky_relu")
                          : call.builder.apply(call.real(), LeakyRelu{slope});
}

Value translate_prelu(Call& call) {
    Builder& builder = call.builder;
    const Value& x = call.real();
    Value slopes = call.real(1);
    // Up to opset 6, a list of slopes is for the channels.
    if (call.scope.opset < 7 && slopes.rank() == 1 && x.rank() > 2) slopes.view.axes.resize(x.rank() - 1);
    const Integers extents = with_rank(slopes.extents(), x.rank());
    const auto axis = static_cast<size_t>(std::ranges::find(extents, slopes.size()) - extents.begin());
    if (!slopes.is_constant() || axis == extents.size() || broadcast(x.extents(), extents) != x.extents())
        return choose(builder, x, x, times(builder, x, slopes));

    const Weights weights{{"weight", builder.reshape(slopes, {slopes.size()})}};
    if (slopes.size() > 1) return builder.apply_along(x, axis, PRelu{.slopes = PRelu::Slopes::Channel}, weights);
    const Value result = builder.apply(x, PRelu{});
    builder.draft.layers[layer_of(result)].weights = weights;
    return result;
}

Value scaled_elu(Call& call, double alpha, double gamma) {
    Builder& builder = call.builder;
    const Value& x = call.real();
    const Value elu = activate(builder, x, "elu");
    return times(builder, alpha == 1 ? elu : choose(builder, x, x, times(builder, elu, alpha)), gamma);
}

Value translate_elu(Call& call) { return scaled_elu(call, call.get<float>("alpha", 1.0F), 1); }

Value translate_selu(Call& call) {
    constexpr float usual_alpha = 1.6732632F;
    constexpr float usual_gamma = 1.0507010F;
    const auto alpha = call.get<float>("alpha", usual_alpha);
    const auto gamma = call.get<float>("gamma", usual_gamma);
    return is_about(alpha, usual_alpha) && is_about(gamma, usual_gamma) ? activate(call.builder, call.real(), "selu")
                                                                        : scaled_elu(call, alpha, gamma);
}

Value translate_hard_sigmoid(Call& call) {
    const auto alpha = call.get<float>("alpha", 0.2F);
    const auto beta = call.get<float>("beta", 0.5F);
    if (is_about(alpha, 1.0 / 6) && beta == 0.5F) return activate(call.builder, call.real(), "hard_sigmoid");
    const Value line = call.builder.apply(call.real(), Unscaling{.offset = beta, .scale = alpha});
    return call.builder.apply(line, Bounding{.lower = 0, .upper = 1});
}

Value translate_gelu(Call& call) {
    return activate(call.builder, call.real(),
                    call.get<std::string>("approximate", "none") == "tanh" ? "gelu_tanh" : "gelu");
}

}  // namespace

Value is_nonzero(Builder& builder, const Value& x) {
    return compare(builder, x, builder.constants.scalar(0), holds<std::not_equal_to<>>, is_unequal);
}

void add_elementwise_translators(Translators& translators) {
    translators["Add"] = arithmetic(sum_of, plus);
    translators["Sum"] = variadic(sum_of, plus);
    translators["Sub"] = arithmetic([](Arguments x) { return x[0] - x[1]; }, minus);
    translators["Mul"] = arithmetic([](Arguments x) { return x[0] * x[1]; }, times);
    translators["Div"] = arithmetic([](Arguments x) { return x[0] / x[1]; }, quotient);
    translators["Pow"] = arithmetic([](Arguments x) { return std::pow(x[0], x[1]); }, power);
    translators["Min"] = variadic([](Arguments x) { return std::isnan(x[1]) ? x[1] : std::min(x[0], x[1]); }, minimum);
    translators["Max"] = variadic([](Arguments x) { return std::isnan(x[1]) ? x[1] : std::max(x[0], x[1]); }, maximum);
    translators["Mean"] = single("", translate_mean);
    translators["Mod"] = single("fmod", translate_remainder);
    translators["Neg"] = single("", [](Call& call) { return times(call.builder, call.real(), -1); });

    translators["Equal"] = comparison<std::equal_to<>>(is_equal);
    translators["Greater"] = comparison<std::greater<>>(is_greater);
    translators["GreaterOrEqual"] = comparison<std::greater_equal<>>(is_at_least);
    translators["Less"] = comparison<std::less<>>(is_less);
    translators["LessOrEqual"] = comparison<std::less_equal<>>(is_at_most);
    translators["And"] = comparison<std::logical_and<>>(times);
    translators["Or"] = comparison<std::logical_or<>>(maximum);
    translators["Not"] = single("", translate_not);
    translators["IsNaN"] = single("", translate_is_nan);
    translators["Where"] = single("", translate_where);

    translators["Floor"] = unary(std::floor);
    translators["Ceil"] = unary(std::ceil);
    translators["Sin"] = unary(std::sin);
    translators["Cos"] = unary(std::cos);
    translators["Abs"] = unary(std::fabs, "abs");
    translators["Sqrt"] = unary(std::sqrt, "sqrt");
    translators["Exp"] = unary(std::exp, "exp");
    translators["Log"] = unary(std::log, "log");
    translators["Erf"] = unary(std::erf, "erf");
    translators["Tanh"] = unary(std::tanh, "tanh");
    translators["Reciprocal"] = unary([](double x) { return 1 / x; }, "reciprocal");
    translators["Relu"] = activation("relu");
    translators["Sigmoid"] = activation("sigmoid");
    translators["Softplus"] = activation("softplus");
    translators["HardSwish"] = activation("hard_swish");
    translators["Clip"] = single("min max", translate_clip);
    translators["LeakyRelu"] = single("alpha", translate_leaky_relu);
    translators["PRelu"] = single("", translate_prelu);
    translators["Elu"] = single("alpha", translate_elu);
    translators["Selu"] = single("alpha gamma", translate_selu);
    translators["HardSigmoid"] = single("alpha beta", translate_hard_sigmoid);
    translators["Gelu"] = single("approximate=none|tanh", translate_gelu);
}

}  // namespace lamina::onnx::importing
