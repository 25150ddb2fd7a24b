#pragma once

// The arithmetic of a sliding window. The GPU compiles this file too.

#include <lamina/operators/window/interval_axis.h>

namespace lamina {

/// A window along one axis. Tap j of output o reads input `start(o) + j * dilation`.
struct WindowAxis {
    int input = 1;
    int size = 1;
    int stride = 1;
    int before = 0;
    int after = 0;
    int dilation = 1;
    int output = 1;
    bool adaptive = false;  ///< Whether the windows share out the input, with no one stride and at most `size` taps.

    /// The windows of an adaptive pooling: each holds the inputs that its share of the axis touches.
    static constexpr WindowAxis sharing(int input, int output) {
        if (input % output == 0)
            return {.input = input, .size = input / output, .stride = input / output, .output = output};
        return {.input = input, .size = widest_share(input, output), .output = output, .adaptive = true};
    }

    [[nodiscard]] constexpr int span() const { return (size - 1) * dilation + 1; }
    [[nodiscard]] constexpr int start(int o) const {
        return adaptive ? share(o, input, output).begin : o * stride - before;
    }

    /// How far the last window reaches past the input. More than `after` only in ceil mode.
    [[nodiscard]] constexpr int overhang() const {
        return adaptive ? 0 : at_least(start(output - 1) + span() - input, 0);
    }

    /// The taps of output `o` that fall inside the input.
    [[nodiscard]] constexpr Interval taps(int o) const {
        if (adaptive) return {0, share(o, input, output).size()};
        return is_padded() ? steps_within(start(o), dilation, 0, input, size) : Interval{0, size};
    }

    /// Without dilation: tap `j` of output `o` if it falls inside the input, or else the nearest tap that does.
    [[nodiscard]] constexpr int nearest_tap(int o, int j) const {
        if (adaptive) return at_most(j, taps(o).end - 1);
        return is_padded() ? at_most(at_least(start(o) + j, 0), input - 1) - start(o) : j;
    }

    /// The outputs whose tap `j` falls inside the input. Not for adaptive windows.
    [[nodiscard]] constexpr Interval outputs_using(int j) const {
        return steps_within(j * dilation - before, stride, 0, input, output);
    }

    /// The outputs whose span covers input `i`.
    [[nodiscard]] constexpr Interval outputs_covering(int i) const {
        return adaptive ? share(i, output, input) : steps_within(-before, stride, i - span() + 1, i + 1, output);
    }

    /// The most outputs that cover one input.
    [[nodiscard]] constexpr int most_covering() const {
        return at_most(adaptive ? widest_share(output, input) : (span() - 1) / stride + 1, output);
    }

    /// What an average divides by. What ceil mode adds beyond the padding never counts.
    [[nodiscard]] constexpr int divisor(int o, bool count_padding) const {
        if (adaptive || !count_padding) return taps(o).size();
        return overhang() > after ? steps_within(start(o), dilation, -before, input + after, size).size() : size;
    }

private:
    static constexpr int gcd(int a, int b) { return b == 0 ? a : gcd(b, a % b); }

    // Lets a kernel that is compiled for an axis without padding drop all its tests of bounds.
    [[nodiscard]] constexpr bool is_padded() const { return before > 0 || overhang() > 0; }

    // The cells that a part touches, when `cells` are cut into equal `parts`.
    static constexpr Interval share(int part, int cells, int parts) {
        const unsigned long long begin = 1ULL * part * cells;
        return {static_cast<int>(begin / parts), static_cast<int>((begin + cells + parts - 1) / parts)};
    }

    static constexpr int widest_share(int cells, int parts) {
        return (cells - gcd(cells, parts) - 1 + parts) / parts + 1;
    }
};

}  // namespace lamina
