#pragma once

// What neighbouring threads do together.

#include <lamina/cuda/device/pack.cuh>

/// Combines the values of `width` threads in a fixed order, and gives each the result. The whole warp calls it, or the
/// whole block if the team is wider than a warp.
template <int width, class Value, class Combine>
__forceinline__ Value team_reduce(Value value, const Combine& combine) {
#pragma unroll
    for (int distance = width < 32 ? width / 2 : 16; distance > 0; distance /= 2)
        value = combine(value, __shfl_xor_sync(~0U, value, distance));
    if constexpr (width > 32) {
        __shared__ Value of_warps[32];
        __syncthreads();
        if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = value;
        __syncthreads();
        const Value* of_team = of_warps + threadIdx.x / width * (width / 32);
        value = of_team[0];
        unrolled<width / 32 - 1>([&](int i) { value = combine(value, of_team[i + 1]); });
    }
    return value;
}

template <int width = 32, class Number>
__forceinline__ Number team_sum(Number value) {
    return team_reduce<width>(value, [](Number a, Number b) { return a + b; });
}

/// `width` neighbouring threads share a row, in packs of `lanes`. Those past the last row get an empty one, and still
/// take part. If no thread has more than `turns` packs, what the team reads stays in registers; with 0, it is read anew
/// at each use.
template <int width, int lanes = 1, int turns = 0>
class RowTeam {
public:
    /// One of this thread's columns.
    struct Column {
        int turn;
        unsigned pack;
        int lane;

        operator unsigned() const { return pack * lanes + lane; }
    };

    template <class T>
    struct Row {
        const T* elements;
        mutable Pack<T, lanes> held[turns > 0 ? turns : 1];

        /// A pack's lanes must be asked for in order.
        __forceinline__ float operator[](Column column) const {
            if (turns == 0 && column.lane == 0) held[0] = load<lanes>(elements, column.pack);
            return held[column.turn][column.lane];
        }
    };

    RowTeam(unsigned rows, unsigned columns)
        : RowTeam((blockIdx.x * (block_size / width)) + threadIdx.x / width, rows, columns) {}
    RowTeam(unsigned row, unsigned rows, unsigned columns) : row(row), columns_(row < rows ? columns : 0) {}

    bool leads() const { return columns_ > 0 && threadIdx.x % width == 0; }
    unsigned at(unsigned column) const { return row * columns_ + column; }

    template <class T>
    __forceinline__ Row<T> read(const T* tensor) const {
        Row<T> own{tensor + at(0)};
        if constexpr (turns > 0)
            for_each_pack([&](int turn, unsigned pack) { own.held[turn] = load<lanes>(own.elements, pack); });
        return own;
    }

    /// Fills the tensor's row with `value(column)`.
    template <class T, class Value>
    __forceinline__ void write(T* tensor, const Value& value) const {
        for_each_pack([&](int turn, unsigned pack) {
            Pack<float, lanes> values;
            unrolled<lanes>([&](int lane) { values.set(lane, value(Column{turn, pack, lane})); });
            store(tensor + at(0), pack, rounded<T>(values));
        });
    }

    /// Combines `value(column)` over the row, and gives every thread the result.
    template <class V, class Value, class Combine>
    __forceinline__ V reduce(V result, const Value& value, const Combine& combine) const {
        for_each_pack([&](int turn, unsigned pack) {
            unrolled<lanes>([&](int lane) { result = combine(result, value(Column{turn, pack, lane})); });
        });
        return team_reduce<width>(result, combine);
    }

    template <class Value>
    __forceinline__ float sum(const Value& value) const {
        return reduce(0.0F, value, [](float a, float b) { return a + b; });
    }

    const unsigned row;

private:
    template <class Action>
    __forceinline__ void for_each_pack(const Action& action) const {
        const unsigned first = threadIdx.x % width;
        if constexpr (turns > 0)
            unrolled<turns>([&](int turn) {
                if (first + turn * width < columns_ / lanes) action(turn, first + turn * width);
            });
        else
            for (unsigned pack = first; pack < columns_ / lanes; pack += width) action(0, pack);
    }

    unsigned columns_;
};
