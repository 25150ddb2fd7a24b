#pragma once

// What a loop computes for each element. The GPU compiles this file too.

#include <lamina/framework/tensor/strided/draw_map.h>
#include <lamina/framework/tensor/strided/number_map.h>

namespace lamina::strided {

/// In order of how many inputs they read. Below, a is alpha1 times the first input and b is alpha2 times the second.
enum class Formula : unsigned char {
    Constant,      ///< alpha1
    Uniform,       ///< alpha1 + alpha2 * u, at most `ceiling`
    UniformWhole,  ///< The same, rounded down.
    Normal,        ///< alpha1 + alpha2 * z
    Copy,          ///< The first input, unscaled.
    Scale,         ///< a
    Abs,
    Sqrt,
    Not,  ///< 1 - a
    Add,
    Multiply,
    Min,
    Max,
    FactorsShare,  ///< The third input times b.
    WinnersShare,  ///< The third input, halved if a equals b, and zero if a is less.
};

constexpr int input_count(Formula formula) {
    if (formula < Formula::Copy) return 0;
    if (formula < Formula::Add) return 1;
    return formula < Formula::FactorsShare ? 2 : 3;
}

constexpr bool suits_integers(Formula formula) {
    return formula >= Formula::Copy && formula != Formula::Sqrt && input_count(formula) < 3;
}

struct Constants {
    Number alpha1 = 1;
    Number alpha2 = 1;
    Number alpha = 1;  ///< Of a reduction's result.
    Number beta = 0;
    Number ceiling = 0;
    Draws draws{0};
    bool propagates_nan = true;
};

template <Formula formula, class T>
T generate(const Constants& constants, unsigned position) {
    const T offset = constants.alpha1.as<T>();
    const T spread = constants.alpha2.as<T>();
    if constexpr (formula == Formula::Constant) {
        return offset;
    } else if constexpr (formula == Formula::Normal) {
        return fma(spread, static_cast<T>(constants.draws.normal(position)), offset);
    } else {
        const T drawn = fma(spread, constants.draws.uniform<T>(position), offset);
        const T value = smaller(drawn, constants.ceiling.as<T>(), true);
        return formula == Formula::UniformWhole ? floor(value) : value;
    }
}

template <class T>
T winners_share(T a, T b, T whole) {
    const T share = whole * (a == b ? T{0.5} : T{1});
    return a < b ? T{0} : share;
}

template <Formula formula, class T>
T evaluate(const Constants& constants, unsigned position, T first, T second, T third) {
    [[maybe_unused]] const T a = times(constants.alpha1.as<T>(), first);
    [[maybe_unused]] const T b = times(constants.alpha2.as<T>(), second);
    if constexpr (input_count(formula) == 0)
        return generate<formula, T>(constants, position);
    else if constexpr (formula == Formula::Copy)
        return first;
    else if constexpr (formula == Formula::Scale)
        return a;
    else if constexpr (formula == Formula::Abs)
        return a > 0 ? a : minus(T{0}, a);
    else if constexpr (formula == Formula::Sqrt)
        return sqrt(a);
    else if constexpr (formula == Formula::Not)
        return minus(T{1}, a);
    else if constexpr (formula == Formula::Add)
        return plus(a, b);
    else if constexpr (formula == Formula::Multiply)
        return times(a, b);
    else if constexpr (formula == Formula::Min)
        return smaller(a, b, constants.propagates_nan);
    else if constexpr (formula == Formula::Max)
        return larger(a, b, constants.propagates_nan);
    else if constexpr (formula == Formula::FactorsShare)
        return third * b;
    else
        return winners_share(a, b, third);
}

template <class T>
constexpr T blended(const Constants& constants, T result, T old) {
    return plus(result, times(constants.beta.as<T>(), old));
}

}  // namespace lamina::strided
