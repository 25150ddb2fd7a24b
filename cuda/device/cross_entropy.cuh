#pragma once

// Cross-entropy for kernels in which a team of threads has a row of logits.

#include <lamina/cuda/device/formulas.cuh>
#include <lamina/cuda/device/softmax.cuh>

/// It writes the terms if it `scores`, and the logits' delta if it `learns`. `TermDelta` returns each term's delta.
template <class T, class TermDelta, bool scores, bool learns, bool ignores_padding>
struct CrossEntropy {
    /// What can be read before the logits are known.
    struct Row {
        unsigned label;
        float delta;
    };

    __forceinline__ Row read(unsigned row) const {
        Sums<0, 1> none;
        const Channels channels(term_delta, 0);
        return {static_cast<unsigned>(labels[row]),
                term_delta.compute(row, term_delta.read(row), channels.lanes, none)[0]};
    }

    template <int width>
    __forceinline__ void compute(const RowTeam<width>& team, unsigned columns, const Row& known) const {
        const CrossEntropyRow<T, width> row(team, logits, {class_weights, smoothing, columns}, known.label);
        const bool counts = !ignores_padding || known.label != ~0U;
        if constexpr (learns)
            row.for_each_slope([&](unsigned column, float slope) {
                deltas[team.at(column)] = static_cast<T>(counts ? slope * known.delta : 0.0F);
            });
        if constexpr (scores) {
            const float term = row.term();
            const float hit = row.hit();
            if (!team.leads()) return;
            terms[team.row] = counts ? term : 0;
            hits[team.row] = hit;
            if (weights) weights[team.row] = counts ? row.target.weight(row.label) : 0;
        }
    }

    TermDelta term_delta;
    const T* logits;
    const int* labels;
    float* terms;
    float* hits;
    float* weights;
    T* deltas;
    const float* class_weights;
    float smoothing;
};

template <class Loss, int width>
__global__ void __launch_bounds__(block_size) cross_entropy(const Loss loss, unsigned rows, unsigned columns) {
    const RowTeam<width> team(rows, columns);
    wait_for_earlier_steps();
    loss.compute(team, columns, loss.read(min(team.row, rows - 1)));
}
