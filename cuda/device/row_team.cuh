#pragma once

// What neighbouring threads of a warp do together.

#include <lamina/cuda/device/pack.cuh>

/// Gives each of `width` threads their sum. The whole warp calls it.
template <int width = 32, class Number>
__forceinline__ Number team_sum(Number value) {
#pragma unroll
    for (int distance = width / 2; distance > 0; distance /= 2) value += __shfl_xor_sync(~0U, value, distance);
    return value;
}

/// `width` neighbouring threads of a warp share a row. Those past the last row get an empty one, and still shuffle.
template <int width>
class RowTeam {
public:
    RowTeam(unsigned rows, unsigned columns)
        : RowTeam((blockIdx.x * (block_size / width)) + threadIdx.x / width, rows, columns) {}
    RowTeam(unsigned row, unsigned rows, unsigned columns) : row(row), columns_(row < rows ? columns : 0) {}

    bool leads() const { return columns_ > 0 && threadIdx.x % width == 0; }
    unsigned at(unsigned column) const { return row * columns_ + column; }

    template <class Action>
    void for_each_column(const Action& action) const {
        for (unsigned column = threadIdx.x % width; column < columns_; column += width) action(column);
    }

    /// Combines `value(column)` over the row, and gives every thread the result.
    template <class V, class Value, class Combine>
    V reduce(V result, const Value& value, const Combine& combine) const {
        for_each_column([&](unsigned column) { result = combine(result, value(column)); });
        for (int distance = width / 2; distance > 0; distance /= 2)
            result = combine(result, __shfl_xor_sync(0xffffffff, result, distance));
        return result;
    }

    template <class Value>
    float sum(const Value& value) const {
        return reduce(0.0F, value, [](float a, float b) { return a + b; });
    }

    const unsigned row;

private:
    unsigned columns_;
};
