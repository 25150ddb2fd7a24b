#pragma once

// The mathematics of recurrent cells, for both devices. `Math` gives the type of a `Value`, which is one unit or
// several, and its `tanh`, `rectified` and `is_positive`.
//
// `advance` takes each gate's product with the input, x, and with the previous state, r, both with their biases. It
// returns the new state, and updates the one value that the cell carries unrounded. It also works out the `slopes`
// that make `retreat` linear, which gives the deltas of x and r from those of the state and of what was carried.

namespace lamina {

template <class Math>
Math::Value logistic(const typename Math::Value& x) {
    return Math::tanh(x / 2) / 2 + 0.5F;
}

template <class Math, bool rectifies>
struct PlainCell {
    using V = Math::Value;
    static constexpr int gates = 1;
    static constexpr int slope_count = 1;
    static constexpr bool has_one_delta = true;  ///< Whether x and r have the same.

    static V advance(const V* x, const V* r, V& /*carried*/, V* slopes) {
        const V state = rectifies ? Math::rectified(x[0] + r[0]) : Math::tanh(x[0] + r[0]);
        slopes[0] = rectifies ? Math::is_positive(state) : V(1 - state * state);
        return state;
    }

    static void retreat(const V* slopes, const V& delta, V& /*carried*/, V* dx, V* dr) {
        dx[0] = dr[0] = delta * slopes[0];
    }
};

template <class Math>
using TanhCell = PlainCell<Math, false>;

template <class Math>
using ReluCell = PlainCell<Math, true>;

/// Carries its memory.
template <class Math>
struct LstmCell {
    using V = Math::Value;
    static constexpr int gates = 4;
    static constexpr int slope_count = 6;
    static constexpr bool has_one_delta = true;

    static V advance(const V* x, const V* r, V& memory, V* slopes) {
        const V admit = logistic<Math>(x[0] + r[0]);
        const V retain = logistic<Math>(x[1] + r[1]);
        const V offer = Math::tanh(x[2] + r[2]);
        const V reveal = logistic<Math>(x[3] + r[3]);
        const V retained = retain * memory;
        memory = retained + admit * offer;
        const V shown = Math::tanh(memory);

        slopes[0] = offer * admit * (1 - admit);
        slopes[1] = retained * (1 - retain);
        slopes[2] = admit * (1 - offer * offer);
        slopes[3] = shown * reveal * (1 - reveal);
        slopes[4] = reveal * (1 - shown * shown);
        // Long memories have `retain` near 1, where 16 bits would blur it.
        slopes[5] = 1 - retain;
        return reveal * shown;
    }

    static void retreat(const V* slopes, const V& delta, V& memory, V* dx, V* dr) {
        memory += delta * slopes[4];
        for (int gate = 0; gate < 3; ++gate) dx[gate] = dr[gate] = memory * slopes[gate];
        dx[3] = dr[3] = delta * slopes[3];
        memory -= memory * slopes[5];
    }
};

/// Carries its state.
template <class Math>
struct GruCell {
    using V = Math::Value;
    static constexpr int gates = 3;
    static constexpr int slope_count = 5;
    static constexpr bool has_one_delta = false;

    static V advance(const V* x, const V* r, V& state, V* slopes) {
        const V recall = logistic<Math>(x[0] + r[0]);
        const V retain = logistic<Math>(x[1] + r[1]);
        const V offer = Math::tanh(x[2] + recall * r[2]);
        const V retained = retain * (state - offer);
        state = offer + retained;

        slopes[4] = 1 - retain;
        slopes[3] = recall;
        slopes[2] = slopes[4] * (1 - offer * offer);
        slopes[1] = slopes[4] * retained;
        slopes[0] = slopes[2] * r[2] * recall * (1 - recall);
        return state;
    }

    static void retreat(const V* slopes, const V& delta, V& state, V* dx, V* dr) {
        state += delta;
        for (int gate = 0; gate < 3; ++gate) dx[gate] = dr[gate] = state * slopes[gate];
        dr[2] *= slopes[3];
        state -= state * slopes[4];
    }
};

/// One direction's way through one sequence. Beyond the sequence's length, the state and all that is carried are zero.
struct SequenceWalk {
    int steps;
    int length;
    bool is_reversed;

    /// The step that is taken in that turn.
    [[nodiscard]] constexpr int step_at(int turn) const { return is_reversed ? steps - 1 - turn : turn; }

    /// Where the final state arises.
    [[nodiscard]] constexpr int last_step() const { return is_reversed || length == 0 ? 0 : length - 1; }
};

}  // namespace lamina
