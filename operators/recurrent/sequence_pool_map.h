#pragma once

// Pooling one channel of a sequence, for both devices.

namespace lamina {

template <class T, bool is_max>
struct SequencePool {
    T value = 0;
    int winner = -1;  ///< The step of the maximum; negative before there is one.

    /// Takes one step's value, or the pool of several, in any order. NaN beats numbers, and the first of equals wins.
    constexpr void add(const SequencePool& other) {
        if constexpr (is_max) {
            const bool is_nan = value != value;                 // NOLINT(misc-redundant-expression)
            const bool meets_nan = other.value != other.value;  // NOLINT(misc-redundant-expression)
            const bool ties = other.value == value || (is_nan && meets_nan);
            const bool loses = ties ? other.winner < winner : meets_nan || other.value > value;
            if (other.winner >= 0 && (winner < 0 || loses)) *this = other;
        } else {
            value += other.value;
        }
    }

    /// The same for a step after all those so far. It has no branches, so a loop over channels takes vectors.
    constexpr void add_next(T next, int step) {
        if constexpr (is_max) {
            const bool is_beaten = !(next <= value);
            const bool is_number = value == value;  // NOLINT(misc-redundant-expression)
            const bool loses = (is_beaten && is_number) || winner < 0;
            value = loses ? next : value;
            winner = loses ? step : winner;
        } else {
            value += next;
        }
    }

    [[nodiscard]] constexpr T result(int length) const {
        return is_max || length == 0 ? value : value / static_cast<T>(length);
    }

    /// A step's part of the result's delta.
    static constexpr T delta_at(int step, T delta, int length, int winner) {
        if (is_max) return step == winner ? delta : 0;
        return step < length ? delta / static_cast<T>(length) : 0;
    }
};

}  // namespace lamina
