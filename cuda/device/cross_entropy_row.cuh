#pragma once

// The mathematics of cross-entropy, for a team that has a row of logits.

#include <lamina/cuda/device/softmax.cuh>

/// A row's target, times the classes' weights. Those are null if they are all 1.
struct WeightedTarget {
    // Labels that were handed over in device memory have not been checked; a wrong one makes the loss NaN.
    float weight(unsigned label) const { return label < columns ? class_weight(label) : nanf(""); }
    float class_weight(unsigned column) const { return class_weights ? class_weights[column] : 1; }
    float on_label(unsigned label) const { return (1 - smoothing) * weight(label); }
    float smoothed(unsigned column) const { return smoothing / columns * class_weight(column); }

    const float* class_weights;
    float smoothing;
    unsigned columns;
};

/// The whole team takes part in each of these.
template <class T, class Team>
struct CrossEntropyRow {
    using Column = typename Team::Column;

    __forceinline__ CrossEntropyRow(const Team& team, const T* logits, const WeightedTarget& target, unsigned label)
        : team(team), softmax(team, logits), target(target), label(label) {}

    __forceinline__ float hit() const {
        const unsigned none = target.columns;
        const unsigned predicted = team.reduce(
            none, [&](Column column) { return softmax.logits[column] == softmax.largest ? unsigned{column} : none; },
            [](unsigned a, unsigned b) { return min(a, b); });
        return predicted == label ? 1 : 0;
    }

    /// Only the leader gets it.
    __forceinline__ float term() const {
        const float log_total = logf(softmax.total);
        const auto surprise = [&](float logit) { return log_total + (softmax.largest - logit); };
        const auto smoothed = [&](Column column) { return target.smoothed(column) * surprise(softmax.logits[column]); };
        const float all_smoothed = target.smoothing > 0 ? team.sum(smoothed) : 0;
        if (!team.leads()) return 0;
        const auto label_logit = static_cast<float>(softmax.logits.elements[min(label, target.columns - 1)]);
        return target.on_label(label) * surprise(label_logit) + all_smoothed;
    }

    /// Writes `delta_for(slope)` for each logit.
    template <class DeltaFor>
    __forceinline__ void write_deltas(T* deltas, const DeltaFor& delta_for) const {
        const float on_label = target.on_label(label);
        const auto write = [&](float all_smoothed, const auto& smoothed) {
            team.write(deltas, [&](Column column) {
                const float wanted = (column == label ? on_label : 0) + smoothed(column);
                return delta_for(softmax.probability(column) * (on_label + all_smoothed) - wanted);
            });
        };
        const auto smoothed = [&](unsigned column) { return target.smoothed(column); };
        if (target.smoothing > 0)
            write(team.sum(smoothed), smoothed);
        else
            write(0, [](unsigned) { return 0.0F; });
    }

    const Team& team;
    const SoftmaxRow<T, Team> softmax;
    const WeightedTarget target;
    const unsigned label;
};
