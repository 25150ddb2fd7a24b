#include <lamina/framework/network/layer.h>
#include <lamina/operators/activation/activation_op.h>
#include <lamina/operators/activation/sloped_ops.h>
#include <lamina/operators/activation/softmax_op.h>

#include <cmath>
#include <numbers>

namespace lamina {
namespace {

using S = const Symbol&;

// Each comparison is written so that NaN takes the branch that it takes in PyTorch.

Symbol sigmoid(S x) { return 1 / (1 + exp(-x)); }

ActivationFormula identity() {
    return {[](S x) { return x; }, [](S, S, S dy) { return dy; }};
}

ActivationFormula relu() {
    return {[](S x) { return where(x < 0, 0, x); }, [](S, S y, S dy) { return where(y <= 0, 0, dy); }};
}

ActivationFormula scaled_elu(double scale, double alpha) {
    const auto times = [](double factor, S x) { return factor == 1 ? x : factor * x; };
    return {[=](S x) { return where(x > 0, times(scale, x), times(scale * alpha, expm1(x))); },
            [=](S, S y, S dy) { return dy * where(y > 0, scale, y + scale * alpha); }};
}

ActivationFormula gelu() {
    const auto probability = [](S x) { return 0.5 + 0.5 * erf(x * (1 / std::numbers::sqrt2)); };
    const auto density = [](S x) { return exp(-0.5 * x * x) * (std::numbers::inv_sqrtpi / std::numbers::sqrt2); };
    return {[=](S x) { return x * probability(x); },
            [=](S x, S, S dy) { return dy * (probability(x) + x * density(x)); }};
}

ActivationFormula gelu_tanh() {
    constexpr double linear = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    constexpr double cubic = 0.044715 * linear;
    const auto curve = [](S x) { return tanh(x * (linear + cubic * (x * x))); };
    return {[=](S x) { return 0.5 * x * (1 + curve(x)); },
            [=](S x, S, S dy) {
                const Symbol t = curve(x);
                return 0.5 * dy * (1 + t + x * (1 - t * t) * (linear + 3 * cubic * (x * x)));
            }};
}

ActivationFormula silu() {
    return {[](S x) { return x / (1 + exp(-x)); },
            [](S x, S, S dy) { return dy * sigmoid(x) * (1 + x * (1 - sigmoid(x))); }};
}

ActivationFormula logistic() {
    return {sigmoid, [](S, S y, S dy) { return dy * y * (1 - y); }};
}

ActivationFormula hyperbolic_tangent() {
    return {[](S x) { return tanh(x); }, [](S, S y, S dy) { return dy * (1 - y * y); }};
}

ActivationFormula softplus() {
    constexpr double linear_above = 20;
    return {[=](S x) { return where(x > linear_above, x, log1p(exp(x))); },
            [=](S x, S, S dy) { return where(x > linear_above, dy, dy * sigmoid(x)); }};
}

ActivationFormula square_root() {
    return {[](S x) { return sqrt(x); }, [](S, S y, S dy) { return 0.5 * dy / y; }};
}

ActivationFormula complement() {
    return {[](S x) { return 1 - x; }, [](S, S, S dy) { return -dy; }};
}

Symbol clamped(S x, double most) { return where(x < 0, 0, where(x > most, most, x)); }

ActivationFormula relu6() {
    return {[](S x) { return clamped(x, 6); }, [](S, S y, S dy) { return where(y <= 0, 0, where(y >= 6, 0, dy)); }};
}

Symbol ramp(S x) { return clamped(x + 3, 6) * (1.0 / 6); }

ActivationFormula hard_sigmoid() {
    return {ramp, [](S x, S, S dy) { return where(abs(x) < 3, dy * (1.0 / 6), 0); }};
}

ActivationFormula hard_swish() {
    return {[](S x) { return x * ramp(x); },
            [](S x, S, S dy) { return where(x <= -3, 0, where(x < 3, dy * (x * (1.0 / 3) + 0.5), dy)); }};
}

ActivationFormula exponential() {
    return {[](S x) { return exp(x); }, [](S, S y, S dy) { return dy * y; }};
}

ActivationFormula logarithm() {
    return {[](S x) { return log(x); }, [](S x, S, S dy) { return dy / x; }};
}

ActivationFormula magnitude() {
    return {[](S x) { return abs(x); }, [](S x, S, S dy) { return dy * sign_of(x); }};
}

ActivationFormula error_function() {
    return {[](S x) { return erf(x); }, [](S x, S, S dy) { return dy * exp(-x * x) * (2 * std::numbers::inv_sqrtpi); }};
}

ActivationFormula reciprocal() {
    return {[](S x) { return 1 / x; }, [](S, S y, S dy) { return -dy * y * y; }};
}

}  // namespace

void register_activation(const std::string& name, const ActivationFormula& formula) {
    Registry<ActivationFactory>::instance().add(name, {[=] { return std::make_unique<ActivationOp>(name, formula); }});
}

void register_builtin_activations() {
    register_activation("identity", identity());
    register_activation("relu", relu());
    Registry<ActivationFactory>::instance().add("leaky_relu", {[] { return std::make_unique<LeakyOp>(); }});
    register_activation("elu", scaled_elu(1, 1));
    register_activation("selu", scaled_elu(1.0507009873554805, 1.6732632423543772));
    register_activation("gelu", gelu());
    register_activation("gelu_tanh", gelu_tanh());
    register_activation("silu", silu());
    register_activation("sigmoid", logistic());
    register_activation("tanh", hyperbolic_tangent());
    register_activation("softplus", softplus());
    register_activation("sqrt", square_root());
    register_activation("not", complement());
    register_activation("relu6", relu6());
    register_activation("hard_sigmoid", hard_sigmoid());
    register_activation("hard_swish", hard_swish());
    register_activation("exp", exponential());
    register_activation("log", logarithm());
    register_activation("abs", magnitude());
    register_activation("erf", error_function());
    register_activation("reciprocal", reciprocal());
    Registry<ActivationFactory>::instance().add("softmax", {[] { return std::make_unique<SoftmaxOp>(); }});
}

}  // namespace lamina
