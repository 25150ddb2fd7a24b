#pragma once

// The arithmetic of a sliding window. The GPU compiles this file too.

namespace lamina {

/// The integers from `begin` up to, but not including, `end`.
struct Interval {
    int begin;
    int end;

    [[nodiscard]] constexpr int size() const { return end > begin ? end - begin : 0; }
};

/// A window along one axis. Tap j of output o reads input `start(o) + j * dilation`.
struct WindowAxis {
    int input = 1;
    int size = 1;
    int stride = 1;
    int before = 0;
    int after = 0;
    int dilation = 1;
    int output = 1;

    [[nodiscard]] constexpr int span() const { return (size - 1) * dilation + 1; }
    [[nodiscard]] constexpr int start(int o) const { return o * stride - before; }

    /// How far the last window reaches past the input. More than `after` only in ceil mode.
    [[nodiscard]] constexpr int overhang() const { return at_least(start(output - 1) + span() - input, 0); }

    /// The taps of output `o` that fall inside the input.
    [[nodiscard]] constexpr Interval taps(int o) const { return steps_within(start(o), dilation, 0, input, size); }

    /// The outputs whose tap `j` falls inside the input.
    [[nodiscard]] constexpr Interval outputs_using(int j) const {
        return steps_within(j * dilation - before, stride, 0, input, output);
    }

    /// The outputs whose span covers input `i`.
    [[nodiscard]] constexpr Interval outputs_covering(int i) const {
        return steps_within(-before, stride, i - span() + 1, i + 1, output);
    }

    /// What an average divides by. What ceil mode adds beyond the padding never counts.
    [[nodiscard]] constexpr int divisor(int o, bool count_padding) const {
        return (count_padding ? steps_within(start(o), dilation, -before, input + after, size) : taps(o)).size();
    }

private:
    static constexpr int at_least(int value, int floor) { return value < floor ? floor : value; }

    // The k in [0, count) with low <= origin + k * step < high.
    static constexpr Interval steps_within(int origin, int step, int low, int high, int count) {
        const int end = (at_least(high - origin, 0) + step - 1) / step;
        return {(at_least(low - origin, 0) + step - 1) / step, end < count ? end : count};
    }
};

}  // namespace lamina
