#pragma once

// How a loop folds many elements into one. The GPU compiles this file too.

#include <lamina/framework/tensor/strided/element_map.h>

namespace lamina::strided {

/// `Norm` is the root of the sum of squares.
enum class Fold : unsigned char { None, Sum, Mean, Norm, Product, Min, Max, ArgMax };

constexpr bool suits_integers(Fold fold) { return fold != Fold::Mean && fold != Fold::Norm; }

/// Some elements, folded. Partials may be merged in any order.
template <Fold fold, class T>
struct Partial {
    T value;

    static constexpr Partial of(T element, long long /*position*/) {
        return {fold == Fold::Norm ? times(element, element) : element};
    }

    static constexpr Partial empty() {
        if constexpr (fold == Fold::Min)
            return {highest<T>()};
        else if constexpr (fold == Fold::Max)
            return {lowest<T>()};
        else
            return {static_cast<T>(fold == Fold::Product)};
    }

    constexpr void merge(const Partial& other, bool propagates_nan) {
        if constexpr (fold == Fold::Min)
            value = smaller(value, other.value, propagates_nan);
        else if constexpr (fold == Fold::Max)
            value = larger(value, other.value, propagates_nan);
        else if constexpr (fold == Fold::Product)
            value = times(value, other.value);
        else
            value = plus(value, other.value);
    }

    /// Once all `count` elements are in.
    [[nodiscard]] T result(const Constants& constants, long long count) const {
        T folded = value;
        if constexpr (fold == Fold::Mean) folded /= static_cast<T>(count);
        if constexpr (fold == Fold::Norm) folded = sqrt(folded);
        return times(constants.alpha.as<T>(), folded);
    }
};

/// The first of the largest. NaN counts as the largest if it propagates, and else as the smallest.
template <class T>
struct Partial<Fold::ArgMax, T> {
    T value;
    unsigned position;

    static constexpr unsigned nowhere = ~0U;

    static constexpr Partial of(T element, long long position) { return {element, static_cast<unsigned>(position)}; }
    static constexpr Partial empty() { return {lowest<T>(), nowhere}; }

    constexpr void merge(const Partial& other, bool propagates_nan) {
        // Selections rather than branches, which random data would mispredict.
        const bool is_better = other.value > value;
        const bool is_equal = other.value == value;
        const bool is_earlier = other.position < position;
        const bool brings_nan = propagates_nan & is_nan(other.value);
        const bool wins = is_better | (is_equal & is_earlier) | (brings_nan & (is_earlier | !is_nan(value)));
        value = wins ? other.value : value;
        position = wins ? other.position : position;
    }

    [[nodiscard]] constexpr long long result(const Constants& /*constants*/, long long /*count*/) const {
        return position == nowhere ? 0 : position;
    }
};

}  // namespace lamina::strided
