#pragma once

// Runs of positions along an axis. The GPU compiles this file too.

namespace lamina {

constexpr int at_least(int value, int floor) { return value < floor ? floor : value; }
constexpr int at_most(int value, int ceiling) { return value > ceiling ? ceiling : value; }

/// The integers from `begin` up to, but not including, `end`.
struct Interval {
    int begin;
    int end;

    [[nodiscard]] constexpr int size() const { return end > begin ? end - begin : 0; }
};

/// The k in [0, count) with low <= origin + k * step < high.
constexpr Interval steps_within(int origin, int step, int low, int high, int count) {
    return {(at_least(low - origin, 0) + step - 1) / step,
            at_most((at_least(high - origin, 0) + step - 1) / step, count)};
}

}  // namespace lamina
