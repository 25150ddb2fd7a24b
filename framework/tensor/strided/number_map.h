#pragma once

// Arithmetic that treats floats and integers alike, and never overflows. The GPU compiles this file too.

namespace lamina::strided {

template <class T>
constexpr bool is_whole = static_cast<T>(0.5) == 0;

template <class T>
constexpr bool has_sign = static_cast<T>(-1) < 1;

/// Infinity, for a float.
template <class T>
constexpr T highest() {
    if constexpr (is_whole<T>)
        return static_cast<T>(~0ULL >> (64 - 8 * sizeof(T) + has_sign<T>));
    else
        return __builtin_bit_cast(float, 0x7f800000U);
}

template <class T>
constexpr T lowest() {
    if constexpr (is_whole<T>)
        return static_cast<T>(~highest<T>());
    else
        return -highest<T>();
}

/// A float as an integer. A plain cast from outside the integer's range is undefined.
template <class To, class From>
constexpr To saturated(From value) {
    if (value >= static_cast<From>(highest<To>())) return highest<To>();
    return value > static_cast<From>(lowest<To>()) ? static_cast<To>(value) : lowest<To>();
}

/// Integers as unsigned ones, whose sums and products wrap around.
template <class T>
constexpr auto wrapping(T value) {
    if constexpr (is_whole<T>)
        return static_cast<unsigned long long>(value);
    else
        return value;
}

template <class T>
constexpr T plus(T a, T b) {
    return static_cast<T>(wrapping(a) + wrapping(b));
}

template <class T>
constexpr T minus(T a, T b) {
    return static_cast<T>(wrapping(a) - wrapping(b));
}

template <class T>
constexpr T times(T a, T b) {
    return static_cast<T>(wrapping(a) * wrapping(b));
}

template <class T>
constexpr bool is_nan(T value) {
    return value != value;  // NOLINT(misc-redundant-expression)
}

template <class T>
constexpr T larger(T a, T b, bool propagates_nan) {
    const T ordinary = a > b ? a : b;
    return is_nan(propagates_nan ? a : b) ? a : ordinary;
}

template <class T>
constexpr T smaller(T a, T b, bool propagates_nan) {
    const T ordinary = a < b ? a : b;
    return is_nan(propagates_nan ? a : b) ? a : ordinary;
}

/// A constant in each type that arithmetic is done in, so that no kernel has to convert it.
struct Number {
    double wide;
    long long whole;
    float narrow;

    constexpr Number(double value)
        : wide(value), whole(saturated<long long>(value)), narrow(static_cast<float>(value)) {}

    [[nodiscard]] constexpr bool is_integer() const { return static_cast<double>(whole) == wide; }

    template <class T>
    [[nodiscard]] constexpr T as() const {
        if constexpr (is_whole<T>)
            return static_cast<T>(whole);
        else if constexpr (sizeof(T) == sizeof(float))
            return narrow;
        else
            return wide;
    }
};

}  // namespace lamina::strided
