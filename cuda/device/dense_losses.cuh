#pragma once

// The loss of a slice of the batch. A loss gives `slopes` and a `score` for a team's row, and the `divisor` of both.

#include <lamina/cuda/device/cross_entropy_row.cuh>
#include <lamina/cuda/device/dense_exchange.cuh>

namespace dense {

template <int rows, int outputs>
struct alignas(16) LossMemory {
    float predictions[rows * outputs];
    float targets[rows * outputs];
    float deltas[rows * outputs];
    Score scores[rows];

    __forceinline__ void put_outputs(int tile, int group, const Quad<float>& values) {
        unrolled<4>([&](int n) {
            if (const int unit = tile * fragment_side + unit_in_tile(n); unit < outputs)
                predictions[(group * group_rows + row_in_group(n)) * outputs + unit] = values[n];
        });
    }

    /// Arbitrary for units and rows that do not exist.
    __forceinline__ Quad<float> get_deltas(int tile, int group) const {
        Quad<float> values;
        unrolled<4>([&](int n) {
            const int unit = min(tile * fragment_side + unit_in_tile(n), outputs - 1);
            values.set(n, deltas[(group * group_rows + row_in_group(n)) * outputs + unit]);
        });
        return values;
    }

    /// Calls `action(team)` in the threads that have a row. Those are whole warps, unless a team is one thread.
    template <class Action>
    __forceinline__ void for_own_row(const Action& action) const {
        constexpr int width = outputs <= 4 ? 1 : smaller(outputs <= 8 ? 8 : 16, block_size / rows);
        if (threadIdx.x < rows * width) action(RowTeam<width>(threadIdx.x / width, rows, outputs));
    }
};

/// With `divides_by_weights`, the mean divides by the sum of the labels' weights.
template <int classes, bool has_weights, bool smooths, bool divides_by_weights_>
struct CrossEntropy {
    static constexpr int targets = 1;
    static constexpr bool divides_by_weights = divides_by_weights_;

    const float* class_weights;
    float smoothing;
    float slope;

    /// A whole warp calls this.
    template <class Label>
    __forceinline__ float divisor(const Label* labels, const int* order, unsigned batch) const {
        float total = 0;
        const auto weight = [&](unsigned row) { return target().weight(static_cast<float>(labels[order[row]])); };
        read_each<8>(warp_lane(), divides_by_weights ? batch : 0, 32, weight, [&](float part) { total += part; });
        return divides_by_weights ? team_sum(total) : 1;
    }

    template <class Team, class Memory>
    __forceinline__ void slopes(const Team& team, Memory& memory, float divisor) const {
        const float share = !divides_by_weights ? slope : divisor > 0 ? slope / divisor : 0;
        row(team, memory).write_deltas(memory.deltas, [&](float own_slope) { return own_slope * share; });
    }

    template <class Team, class Memory>
    __forceinline__ Score score(const Team& team, const Memory& memory) const {
        const auto own = row(team, memory);
        return {own.term(), own.hit()};
    }

private:
    __forceinline__ WeightedTarget target() const {
        return {has_weights ? class_weights : nullptr, smooths ? smoothing : 0, classes};
    }

    template <int width, int rows>
    __forceinline__ auto row(const RowTeam<width>& team, const LossMemory<rows, classes>& memory) const {
        return CrossEntropyRow(team, memory.predictions, target(), memory.targets[team.row]);
    }
};

/// The formulas go from a prediction and its target to the delta. They sum the terms, and then any hits.
template <int outputs, class Formulas>
struct PointwiseLoss {
    static constexpr int targets = outputs;
    static constexpr bool divides_by_weights = false;

    Formulas formulas;

    __forceinline__ float divisor(const void*, const int*, unsigned) const { return 1; }

    template <class Team, class Memory>
    __forceinline__ void slopes(const Team& team, Memory& memory, float) const {
        Sums<Formulas::sum_count, 1> unused;
        team.write(memory.deltas, [&](unsigned column) { return at(team.at(column), memory, unused); });
    }

    template <class Team, class Memory>
    __forceinline__ Score score(const Team& team, const Memory& memory) const {
        const auto total = [&](int sum) {
            return team.sum([&](unsigned column) {
                Sums<Formulas::sum_count, 1> terms;
                at(team.at(column), memory, terms);
                return terms.values[sum][0];
            });
        };
        return {total(0), Formulas::sum_count > 1 ? total(Formulas::sum_count - 1) : 0};
    }

private:
    template <class Memory>
    __forceinline__ float at(unsigned index, const Memory& memory, Sums<Formulas::sum_count, 1>& sums) const {
        return evaluate(formulas, index, formulas.channel(0), memory.predictions[index], memory.targets[index], sums);
    }
};

}  // namespace dense
