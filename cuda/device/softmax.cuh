#pragma once

#include <lamina/cuda/device/pack.cuh>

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

template <class T, int width>
struct SoftmaxRow {
    SoftmaxRow(const RowTeam<width>& team, const T* logits) : team(team), logits(logits) {
        largest = team.reduce(
            -infinity(), [&](unsigned column) { return logit(column); }, [](float a, float b) { return fmaxf(a, b); });
        total = team.sum([&](unsigned column) { return expf(logit(column) - largest); });
    }

    float logit(unsigned column) const { return static_cast<float>(logits[team.at(column)]); }
    float probability(unsigned column) const { return expf(logit(column) - largest) / total; }

    const RowTeam<width>& team;
    const T* logits;
    float largest;
    float total;
};

template <class T, int width>
__global__ void softmax_forward(const T* x, T* y, unsigned rows, unsigned columns) {
    const RowTeam<width> team(rows, columns);
    const SoftmaxRow<T, width> softmax(team, x);
    team.for_each_column([&](unsigned column) { y[team.at(column)] = static_cast<T>(softmax.probability(column)); });
}

template <class T, int width>
__global__ void softmax_backward(const T* y, const T* dy, T* dx, unsigned rows, unsigned columns) {
    const RowTeam<width> team(rows, columns);
    const auto read = [&](const T* tensor, unsigned column) { return static_cast<float>(tensor[team.at(column)]); };
    const float mean = team.sum([&](unsigned column) { return read(y, column) * read(dy, column); });
    team.for_each_column(
        [&](unsigned column) { dx[team.at(column)] = static_cast<T>(read(y, column) * (read(dy, column) - mean)); });
}

/// A row's target, times the classes' weights. Those are null if they are all 1.
struct WeightedTarget {
    // Labels that were handed over in device memory have not been checked; a wrong one makes the loss NaN.
    float weight(unsigned column) const {
        return column >= columns ? nanf("") : class_weights ? class_weights[column] : 1;
    }
    float on_label(unsigned label) const { return (1 - smoothing) * weight(label); }
    float smoothed(unsigned column) const { return smoothing / columns * weight(column); }

    const float* class_weights;
    float smoothing;
    unsigned columns;
};

/// The whole team takes part in each of these.
template <class T, int width>
struct CrossEntropyRow {
    CrossEntropyRow(const RowTeam<width>& team, const T* logits, const WeightedTarget& target, unsigned label)
        : team(team), softmax(team, logits), target(target), label(label) {}

    float hit() const {
        const unsigned none = target.columns;
        const unsigned predicted = team.reduce(
            none, [&](unsigned column) { return softmax.logit(column) == softmax.largest ? column : none; },
            [](unsigned a, unsigned b) { return min(a, b); });
        return predicted == label ? 1 : 0;
    }

    /// Only the leader gets it.
    float term() const {
        const float log_total = logf(softmax.total);
        const auto surprise = [&](unsigned column) { return log_total + (softmax.largest - softmax.logit(column)); };
        const auto smoothed = [&](unsigned column) { return target.smoothed(column) * surprise(column); };
        const float all_smoothed = target.smoothing > 0 ? team.sum(smoothed) : 0;
        return team.leads() ? target.on_label(label) * surprise(min(label, target.columns - 1)) + all_smoothed : 0;
    }

    /// Calls `action(column, slope)`.
    template <class Action>
    void for_each_slope(const Action& action) const {
        const bool smooths = target.smoothing > 0;
        const float all_smoothed = smooths ? team.sum([&](unsigned column) { return target.smoothed(column); }) : 0;
        const float on_label = target.on_label(label);
        team.for_each_column([&](unsigned column) {
            const float wanted = (column == label ? on_label : 0) + (smooths ? target.smoothed(column) : 0);
            action(column, softmax.probability(column) * (on_label + all_smoothed) - wanted);
        });
    }

    const RowTeam<width>& team;
    const SoftmaxRow<T, width> softmax;
    const WeightedTarget target;
    const unsigned label;
};
