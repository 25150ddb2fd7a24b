#include <lamina/cpu/floats.h>
#include <lamina/cpu/sequence/head_passes.h>
#include <lamina/cpu/sequence/loops.h>
#include <lamina/framework/core/host_cache.h>

#include <algorithm>
#include <cmath>

namespace lamina::cpu {
namespace {

constexpr int block_queries = 64;
constexpr int block_keys = 256;
constexpr Index score_stride = in_odd_lines(block_keys);
constexpr Index score_size = block_queries * score_stride;

Index packed_size(const AttentionMap& map) { return block_keys * round_up(map.head_size, line_floats); }

/// A block of keys or values as the right operand of a product.
struct Operand {
    MatrixView view;
    Panels packed{};
};

class Sample {
public:
    Sample(const HeadPasses& passes, int sample)
        : batch_(passes.batch),
          map_(batch_.map),
          format_(passes.format),
          memory_(passes.memory),
          sample_(sample),
          length_(batch_.lengths ? map_.clamped(batch_.lengths->values<std::int32_t>()[sample]) : map_.keys),
          seen_keys_(map_.visible(batch_.first_position + map_.queries - 1, length_)) {}

    void forward(int head) const {
        const int key_head = head / map_.group_size();
        const Rows queries = query_rows(*batch_.operands[0], map_.query, head);
        const Rows output = query_rows(*batch_.output, map_.output(), head);
        float* const largest = memory_ + 2 * score_size + 3 * packed_size(map_);
        float* const totals = largest + map_.queries;

        for (int key = 0; key < seen_keys_; key += block_keys) {
            const Operand keys = operand(1, key_head, key, true, 0);
            const Operand values = operand(2, key_head, key, false, 1);
            for_each_block(head, key, [&](ScoreBlock block) {
                block.largest = largest + block.first_query;
                block.totals = totals + block.first_query;
                score(block, queries, keys, block.scores);
                sequence_loops().weigh(block);
                combine(block, block.scores, values, block.output);
            });
        }

        if (seen_keys_ == 0) clear(output, map_.queries);
        const Rows log_totals = log_totals_of(head);
        for (int query = 0; query < map_.queries; ++query) {
            *log_totals[query] = seen_keys_ > 0 ? largest[query] + std::log(totals[query]) : 0;
            const float gain = seen_keys_ > 0 ? 1 / totals[query] : 0;
            for (float& value : std::span(output[query], map_.head_size)) value *= gain;
        }
    }

    void backward(int key_head, const TensorView& output_delta, const std::array<TensorRef, 3>& deltas) const {
        const Rows key_deltas = key_rows(*deltas[1], map_.key, key_head);
        const Rows value_deltas = key_rows(*deltas[2], map_.value, key_head);
        clear(key_deltas, map_.keys);
        clear(value_deltas, map_.keys);
        const int first_head = key_head * map_.group_size();
        for (int head = first_head; seen_keys_ == 0 && head < first_head + map_.group_size(); ++head)
            clear(query_rows(*deltas[0], map_.query, head), map_.queries);

        for (int key = 0; key < seen_keys_; key += block_keys) {
            const Operand keys_across = operand(1, key_head, key, true, 0);
            const Operand values_across = operand(2, key_head, key, true, 1);
            const Operand keys = operand(1, key_head, key, false, 2);
            for (int head = first_head; head < first_head + map_.group_size(); ++head) {
                const Rows queries = query_rows(*batch_.operands[0], map_.query, head);
                const Rows arriving = query_rows(output_delta, map_.output(), head);
                const Rows query_deltas = query_rows(*deltas[0], map_.query, head);
                for_each_block(head, key, [&](ScoreBlock block) {
                    block.output_delta = arriving.from(block.first_query);
                    score(block, queries, keys_across, block.scores);
                    score(block, arriving, values_across, block.slopes);
                    sequence_loops().differentiate(block);
                    combine(block, block.slopes, keys, query_deltas.from(block.first_query));
                    spread(block, block.slopes, queries, key_deltas);
                    spread(block, block.scores, arriving, value_deltas);
                });
            }
        }
    }

private:
    [[nodiscard]] Rows query_rows(const TensorView& tensor, AttentionMap::Columns columns, int head) const {
        return {floats_of(&tensor) + map_.start(columns, map_.queries, sample_, head), columns.pitch};
    }

    [[nodiscard]] Rows key_rows(const TensorView& tensor, AttentionMap::Columns columns, int key_head) const {
        return {floats_of(&tensor) + map_.start(columns, map_.keys, sample_, key_head), columns.pitch};
    }

    [[nodiscard]] Rows log_totals_of(int head) const {
        return Rows{floats_of(batch_.log_totals), map_.heads}.from(Index{sample_} * map_.queries, head);
    }

    void clear(Rows rows, int count) const {
        for (int row = 0; row < count; ++row) std::fill_n(rows[row], map_.head_size, 0);
    }

    /// The block of operand 1 or 2 that starts at a key. It is packed into a slot, unless too few queries use it.
    [[nodiscard]] Operand operand(size_t which, int key_head, int key, bool transposed, Index slot) const {
        const Rows rows = key_rows(*batch_.operands[which], which == 1 ? map_.key : map_.value, key_head);
        const MatrixView view = matrix_of(rows.from(key), transposed);
        if (map_.queries < 4) return {view};
        const int count = std::min(block_keys, seen_keys_ - key);
        return {view, pack(view, transposed ? map_.head_size : count, transposed ? count : map_.head_size, format_,
                           memory_ + 2 * score_size + slot * packed_size(map_))};
    }

    /// With each block of queries that sees any of the keys from that one on.
    template <class Action>
    void for_each_block(int head, int key, const Action& action) const {
        const std::span random = batch_.random_state->values<std::uint64_t>();
        ScoreBlock block{.map = &map_,
                         .draws = map_.draws(random[0], random[1], batch_.label, batch_.first_sample + sample_, head),
                         .first_position = batch_.first_position,
                         .first_key = key,
                         .length = length_,
                         .scale = 1 / std::sqrt(static_cast<float>(map_.head_size)),
                         .scores = {memory_, score_stride},
                         .slopes = {memory_ + score_size, score_stride}};
        for (; block.first_query < map_.queries; block.first_query += block_queries) {
            block.queries = std::min(block_queries, map_.queries - block.first_query);
            const int seen = map_.visible(batch_.first_position + block.first_query + block.queries - 1, length_) - key;
            if (seen <= 0) continue;
            // Packed keys can only be cut between panels.
            block.keys = std::min({static_cast<int>(round_up(seen, panel_width())), block_keys, seen_keys_ - key});
            block.output = query_rows(*batch_.output, map_.output(), head).from(block.first_query);
            block.log_totals = log_totals_of(head).from(block.first_query);
            action(block);
        }
    }

    /// scores = rows · operand, with a row for each query.
    void score(const ScoreBlock& block, Rows rows, const Operand& operand, Rows scores) const {
        multiply({.format = format_,
                  .rows = block.queries,
                  .columns = block.keys,
                  .depth = map_.head_size,
                  .a = matrix_of(rows.from(block.first_query)),
                  .b = operand.view,
                  .packed_b = operand.packed,
                  .c = scores.data,
                  .c_stride = scores.stride});
    }

    /// sums += weights · operand, starting with the first block of keys.
    void combine(const ScoreBlock& block, Rows weights, const Operand& operand, Rows sums) const {
        multiply({.format = format_,
                  .rows = block.queries,
                  .columns = map_.head_size,
                  .depth = block.keys,
                  .a = matrix_of(weights),
                  .b = operand.view,
                  .packed_b = operand.packed,
                  .c = sums.data,
                  .c_stride = sums.stride,
                  .adds = block.first_key > 0});
    }

    /// sums += weightsᵀ · rows, with a sum for each key.
    void spread(const ScoreBlock& block, Rows weights, Rows rows, Rows sums) const {
        multiply({.format = format_,
                  .rows = block.keys,
                  .columns = map_.head_size,
                  .depth = block.queries,
                  .a = matrix_of(weights, true),
                  .b = matrix_of(rows.from(block.first_query)),
                  .c = sums[block.first_key],
                  .c_stride = sums.stride,
                  .adds = true});
    }

    const AttentionBatch& batch_;
    const AttentionMap& map_;
    Format format_;
    float* memory_;
    int sample_;
    int length_;
    int seen_keys_;  ///< By the last query.
};

}  // namespace

Index HeadPasses::memory_size(const AttentionMap& map) {
    return 2 * score_size + 3 * packed_size(map) + round_up(Index{2} * map.queries, line_floats);
}

void HeadPasses::forward(int sample, int head) const { Sample(*this, sample).forward(head); }

void HeadPasses::backward(int sample, int key_head, const TensorView& output_delta,
                          const std::array<TensorRef, 3>& deltas) const {
    Sample(*this, sample).backward(key_head, output_delta, deltas);
}

}  // namespace lamina::cpu
