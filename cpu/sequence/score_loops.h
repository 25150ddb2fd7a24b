#pragma once

#include <lamina/cpu/sequence/loops.h>
#include <lamina/cpu/sequence/vector_math.h>

#include <algorithm>
#include <cmath>

namespace lamina::cpu::inline LAMINA_VECTORS {

/// One query's part of a block.
class ScoreRow {
public:
    ScoreRow(const ScoreBlock& block, int row)
        : block_(block),
          query_(block.first_query + row),
          seen_(std::clamp(block.map->visible(block.first_position + query_, block.length) - block.first_key, 0,
                           block.keys)) {}

    /// How many of the block's keys it sees.
    [[nodiscard]] int seen() const { return seen_; }

    /// From the first vector that has no such key.
    void clear_rest(float* values) const {
        for (Index i = round_up(seen_, lanes); i < block_.keys; i += lanes) store(values + i, splat(0));
    }

    void drop(float* values) const {
        const AttentionMap map = *block_.map;
        if (map.dropout == 0) return;
        const RandomSequence draws = block_.draws;
        const int first = block_.first_key;
        const int query = query_;
        const int count = static_cast<int>(round_up(seen_, lanes));
#pragma omp simd
        for (int i = 0; i < count; ++i) values[i] *= map.kept(draws, query, first + i);
    }

private:
    const ScoreBlock& block_;
    int query_;
    int seen_;
};

[[gnu::flatten]] inline void weigh_scores(const ScoreBlock& block) {
    // All the maxima come first, so that no exponential waits for its own.
    for (int i = 0; i < block.queries; ++i) {
        const float largest = block.scale * largest_in(block.scores[i], ScoreRow(block, i).seen());
        if (block.first_key == 0) {
            block.largest[i] = largest;
            block.totals[i] = 0;
        } else if (largest > block.largest[i]) {
            const float shrink = std::exp(block.largest[i] - largest);
            block.largest[i] = largest;
            block.totals[i] *= shrink;
            for (int k = 0; k < block.map->head_size; ++k) block.output[i][k] *= shrink;
        }
    }
    for (int i = 0; i < block.queries; ++i) {
        const ScoreRow row(block, i);
        block.totals[i] += exponentiate(block.scores[i], row.seen(), block.scale, block.largest[i]);
        row.drop(block.scores[i]);
        row.clear_rest(block.scores[i]);
    }
}

[[gnu::flatten]] inline void differentiate_scores(const ScoreBlock& block) {
    using Head = Eigen::Map<const Eigen::VectorXf>;
    const float scale = block.scale;
    for (int i = 0; i < block.queries; ++i) {
        const ScoreRow row(block, i);
        float* const weights = block.scores[i];
        float* const slopes = block.slopes[i];
        const float mean =
            Head(block.output[i], block.map->head_size).dot(Head(block.output_delta[i], block.map->head_size));
        exponentiate(weights, row.seen(), scale, *block.log_totals[i]);
        row.drop(slopes);
        for (Index k = 0; k < row.seen(); k += lanes) {
            const Vector delta = (load(slopes + k) - mean) * load(weights + k) * scale;
            store(slopes + k, k + lanes > row.seen() ? keep_first(row.seen() - k, delta, 0) : delta);
        }
        row.drop(weights);
        row.clear_rest(weights);
        row.clear_rest(slopes);
    }
}

}  // namespace lamina::cpu::inline LAMINA_VECTORS
