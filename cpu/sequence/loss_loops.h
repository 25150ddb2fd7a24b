#pragma once

#include <lamina/cpu/sequence/loops.h>
#include <lamina/cpu/sequence/vector_math.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace lamina::cpu::inline LAMINA_VECTORS {

class LossLoops {
public:
    static constexpr Index few_classes = 32;
    static constexpr Index band = 64;

    explicit LossLoops(const LabelledRows& all) : all_(all) {}

    /// Vectors run along a row.
    void take_row(Index row) const {
        const Index classes = all_.classes;
        const float* const logits = all_.logits + row * classes;
        float* const deltas = all_.deltas ? all_.deltas + row * classes : nullptr;
        const Index label = all_.labels[row];
        if (label == padding_id) {
            if (deltas) std::fill_n(deltas, classes, 0);
            score(row, 0, false);
            return;
        }

        // The last vector ends with the row, and so overlaps the one before it.
        const Index last = classes - lanes;
        const Index whole = round_up(last, lanes);
        const float largest = std::max(largest_in(logits, whole), VectorMath::largest(load(logits + last)));
        const Vector end = VectorMath::exp(load(logits + last) - largest);
        Vector totals = end - keep_first(whole - last, end, 0);
        for (Index i = 0; i < whole; i += lanes) {
            const Vector power = VectorMath::exp(load(logits + i) - largest);
            totals += power;
            if (deltas) store(deltas + i, power);
        }
        const float total = VectorMath::sum(totals);
        const bool is_hit = logits[label] == largest && std::count(logits, logits + label, largest) == 0;
        score(row, std::log(total) + (largest - expected_logit(row)), is_hit);
        if (!deltas) return;

        const float gain = term_delta(row) / total;
        const float smoothed = term_delta(row) * on_each_;
        for (Index i = 0; i < whole; i += lanes) store(deltas + i, load(deltas + i) * gain - smoothed);
        store(deltas + last, end * gain - smoothed);
        deltas[label] -= term_delta(row) * on_label_;
    }

    /// With few classes, each row has a lane.
    void take_band(Index first, Index count) const {
        const Index classes = all_.classes;
        const float* const logits = all_.logits + first * classes;
        Band own;
        auto& [columns, maxima, winners, log_totals, gains] = own;
        for (Index k = 0; k < classes; ++k) {
            if (count < band) columns[k].fill(0);
            for (Index i = 0; i < count; ++i) columns[k][i] = logits[i * classes + k];
        }

        gains.fill(0);
        for (Index i = 0; all_.deltas && i < count; ++i) gains[i] = term_delta(first + i);
        for (Index i = 0; i < count; i += lanes) soften(own, i);

        for (Index i = 0; i < count; ++i) {
            const Index label = all_.labels[first + i];
            if (label == padding_id) {
                score(first + i, 0, false);
                for (Index k = 0; k < classes; ++k) columns[k][i] = 0;
                continue;
            }
            score(first + i, log_totals[i] + (maxima[i] - expected_logit(first + i)),
                  winners[i] == static_cast<float>(label));
            columns[label][i] -= gains[i] * on_label_;
        }
        for (Index k = 0; all_.deltas && k < classes; ++k)
            for (Index i = 0; i < count; ++i) all_.deltas[(first + i) * classes + k] = columns[k][i];
    }

private:
    using Column = std::array<float, band>;

    /// Rows with their classes apart.
    struct Band {
        std::array<Column, few_classes> columns;
        Column maxima;
        Column winners;
        Column log_totals;
        Column gains;  ///< The terms' deltas.
    };

    /// Turns a vector of rows from logits into deltas, but for the label's part.
    void soften(Band& own, Index i) const {
        Vector largest = load(&own.columns[0][i]);
        Vector winner{};
        for (Index k = 1; k < all_.classes; ++k) {
            const Vector logit = load(&own.columns[k][i]);
            winner = logit > largest ? splat(static_cast<float>(k)) : winner;
            largest = VectorMath::larger(largest, logit);
        }
        Vector total{};
        for (Index k = 0; k < all_.classes; ++k) {
            const Vector power = VectorMath::exp(load(&own.columns[k][i]) - largest);
            store(&own.columns[k][i], power);
            total += power;
        }
        store(&own.maxima[i], largest);
        store(&own.winners[i], winner);
        store(&own.log_totals[i], VectorMath::log(total));
        const Vector gain = load(&own.gains[i]) / total;
        const Vector smoothed = load(&own.gains[i]) * on_each_;
        for (Index k = 0; k < all_.classes; ++k) store(&own.columns[k][i], load(&own.columns[k][i]) * gain - smoothed);
    }

    [[nodiscard]] float term_delta(Index row) const {
        return all_.term_deltas ? all_.term_deltas[row] : all_.term_delta;
    }

    /// Under the target's distribution.
    [[nodiscard]] float expected_logit(Index row) const {
        const Eigen::Map<const Eigen::ArrayXf> logits(all_.logits + row * all_.classes, all_.classes);
        const float of_label = logits[all_.labels[row]];
        return all_.smoothing > 0 ? on_label_ * of_label + on_each_ * logits.sum() : of_label;
    }

    void score(Index row, float term, bool is_hit) const {
        if (!all_.terms) return;
        all_.terms[row] = term;
        all_.hits[row] = is_hit ? 1 : 0;
        if (all_.weights) all_.weights[row] = all_.labels[row] == padding_id ? 0 : 1;
    }

    const LabelledRows all_;

    // The target's shares.
    const float on_label_ = 1 - all_.smoothing;
    const float on_each_ = all_.smoothing / static_cast<float>(all_.classes);
};

[[gnu::flatten]] inline void cross_entropy_of(const LabelledRows& all) {
    const LossLoops loops(all);
    if (all.classes > LossLoops::few_classes)
        for (Index row = 0; row < all.rows; ++row) loops.take_row(row);
    else
        for (Index row = 0; row < all.rows; row += LossLoops::band)
            loops.take_band(row, std::min(LossLoops::band, all.rows - row));
}

}  // namespace lamina::cpu::inline LAMINA_VECTORS
