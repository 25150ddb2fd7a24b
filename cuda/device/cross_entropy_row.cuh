#pragma once

// The mathematics of cross-entropy, for a team that has a row of logits.

#include <lamina/cuda/device/softmax.cuh>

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
