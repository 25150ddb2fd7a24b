#pragma once

// A row is at least a vector long. Its last vector ends with it, and so may overlap the one before.

#include <lamina/cpu/sequence/loops.h>
#include <lamina/cpu/sequence/vector_math.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace lamina::cpu::inline LAMINA_VECTORS {

/// Calls `action(first column, fresh)` for each vector, where `fresh(value)` zeroes the lanes that have come before.
template <class Action>
void for_each_vector_of(Index columns, const Action& action) {
    Index column = 0;
    for (; column + lanes <= columns; column += lanes) action(column, [](Vector value) { return value; });
    const Index last = columns - lanes;
    if (column < columns) action(last, [&](Vector value) { return value - keep_first(column - last, value, 0); });
}

inline constexpr Index rows_in_stage = 8;

/// Each stage takes several rows, so that none waits for its own sums.
template <class... Stages>
void in_stages(Index rows, const Stages&... stages) {
    for (Index first = 0; first < rows; first += rows_in_stage) {
        const auto run = [&](const auto& stage) {
            for (Index row = first; row < std::min(first + rows_in_stage, rows); ++row) stage(row);
        };
        (run(stages), ...);
    }
}

[[gnu::flatten]] inline void normalize_rows(const NormedRows& given) {
    const NormedRows all = given;
    const float share = 1 / static_cast<float>(all.columns);
    const auto mean_of = [&](Index row, const auto& term) {
        Vector total{};
        for_each_vector_of(all.columns, [&](Index i, const auto& fresh) {
            total += fresh(term(load(all.input + row * all.columns + i)));
        });
        return VectorMath::sum(total) * share;
    };
    in_stages(
        all.rows,
        [&](Index row) { all.statistics[2 * row] = all.is_centred ? mean_of(row, [](Vector x) { return x; }) : 0; },
        [&](Index row) {
            const auto square = [mean = all.statistics[2 * row]](Vector x) { return (x - mean) * (x - mean); };
            all.statistics[2 * row + 1] = 1 / std::sqrt(mean_of(row, square) + all.epsilon);
        },
        [&](Index row) {
            const float mean = all.statistics[2 * row];
            const float gain = all.statistics[2 * row + 1];
            for_each_vector_of(all.columns, [&](Index i, const auto& /*fresh*/) {
                const Vector y = (load(all.input + row * all.columns + i) - mean) * gain * load(all.weight + i);
                store(all.result + row * all.columns + i, all.bias ? y + load(all.bias + i) : y);
            });
        });
}

[[gnu::flatten]] inline void normalize_row_deltas(const NormedRows& given) {
    const NormedRows all = given;
    const float share = 1 / static_cast<float>(all.columns);

    // Calls `action(first column, fresh, normalised input, output delta)`.
    const auto for_each_pair = [&](Index row, const auto& action) {
        const float mean = all.statistics[2 * row];
        const float gain = all.statistics[2 * row + 1];
        for_each_vector_of(all.columns, [&](Index i, const auto& fresh) {
            action(i, fresh, (load(all.input + row * all.columns + i) - mean) * gain,
                   load(all.output_delta + row * all.columns + i));
        });
    };
    std::array<float, rows_in_stage> means{};
    std::array<float, rows_in_stage> alongs{};
    in_stages(
        all.rows,
        [&](Index row) {
            Vector mean{};
            Vector along{};
            for_each_pair(row, [&](Index i, const auto& fresh, Vector x, Vector dy) {
                const Vector delta = fresh(dy);
                mean += delta * load(all.weight + i);
                along += delta * load(all.weight + i) * x;
                accumulate(all.sums[0] + i, delta * x);
                accumulate(all.sums[1] + i, delta);
            });
            means[row % rows_in_stage] = all.is_centred ? VectorMath::sum(mean) * share : 0;
            alongs[row % rows_in_stage] = VectorMath::sum(along) * share;
        },
        [&](Index row) {
            const float mean = means[row % rows_in_stage];
            const float along = alongs[row % rows_in_stage];
            const float gain = all.statistics[2 * row + 1];
            for_each_pair(row, [&](Index i, const auto& /*fresh*/, Vector x, Vector dy) {
                store(all.result + row * all.columns + i, (dy * load(all.weight + i) - mean - x * along) * gain);
            });
        });
}

}  // namespace lamina::cpu::inline LAMINA_VECTORS
