#pragma once

#include <lamina/cuda/device/row_team.cuh>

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
