#pragma once

#include <lamina/cuda/device/row_team.cuh>

template <class T, class Team>
struct SoftmaxRow {
    using Column = typename Team::Column;

    __forceinline__ SoftmaxRow(const Team& team, const T* tensor) : logits(team.read(tensor)) {
        largest = team.reduce(
            -infinity(), [&](Column column) { return logits[column]; }, [](float a, float b) { return fmaxf(a, b); });
        total = team.sum([&](Column column) { return odds(column); });
        share = 1 / total;
    }

    /// Against the likeliest. The error of the hardware's exponential is lost in the rounding to 16 bits.
    __forceinline__ float odds(Column column) const {
        return sizeof(T) == 2 ? __expf(logits[column] - largest) : expf(logits[column] - largest);
    }
    __forceinline__ float probability(Column column) const { return odds(column) * share; }

    typename Team::template Row<T> logits;
    float largest;
    float total;
    float share;
};

template <class T, class Team>
__global__ void __launch_bounds__(block_size) softmax_forward(const T* x, T* y, unsigned rows, unsigned columns) {
    const Team team(rows, columns);
    wait_for_earlier_steps();
    const SoftmaxRow softmax(team, x);
    team.write(y, [&](auto column) { return softmax.probability(column); });
}

template <class T, class Team>
__global__ void __launch_bounds__(block_size)
    softmax_backward(const T* y, const T* dy, T* dx, unsigned rows, unsigned columns) {
    const Team team(rows, columns);
    wait_for_earlier_steps();
    const auto probabilities = team.read(y);
    const auto deltas = team.read(dy);
    const float mean = team.sum([&](auto column) { return probabilities[column] * deltas[column]; });
    team.write(dx, [&](auto column) { return probabilities[column] * (deltas[column] - mean); });
}
