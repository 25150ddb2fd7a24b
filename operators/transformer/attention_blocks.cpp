#include <lamina/framework/core/parallel.h>
#include <lamina/framework/tensor/eigen.h>
#include <lamina/operators/linear/eigen_product.h>
#include <lamina/operators/transformer/attention_blocks.h>

#include <algorithm>

namespace lamina {
namespace {

constexpr int block_queries = 64;
constexpr int block_keys = 128;

template <class T>
using Scores = std::array<T, size_t{block_queries} * block_keys>;

/// One head's rows in a tensor. Its data is null if the tensor is empty.
template <class T>
struct Rows : MatrixBlock<T> {
    [[nodiscard]] MatrixBlock<T> from(int row, bool transposed = false) const {
        return {this->data + row * this->stride, this->stride, transposed};
    }
};

/// Some of the queries of one head.
template <class T>
class QueryBlock {
public:
    QueryBlock(const AttentionBatch& batch, int sample, int head, int first)
        : batch_(batch),
          map_(batch.map),
          sample_(sample),
          head_(head),
          first_(first),
          count_(std::min(block_queries, map_.queries - first)),
          length_(batch.lengths ? map_.clamped(batch.lengths->values<std::int32_t>()[sample]) : map_.keys),
          scale_(1 / std::sqrt(static_cast<T>(map_.head_size))),
          draws_(map_.draws(batch.random_state->values<std::uint64_t>()[0],
                            batch.random_state->values<std::uint64_t>()[1], batch.label, batch.first_sample + sample,
                            head)),
          queries_(own_rows(*batch.operands[0], map_.query)),
          keys_(shared_rows(*batch.operands[1], map_.key)),
          values_(shared_rows(*batch.operands[2], map_.value)),
          output_(own_rows(*batch.output, map_.output())) {}

    // The sums so far are rescaled whenever a later block has a larger score.
    void forward() const {
        std::array<T, block_queries> largest;
        std::array<T, block_queries> total{};
        largest.fill(std::numeric_limits<T>::lowest());
        for (int i = 0; i < count_; ++i) row_of(output_, i).setZero();

        Scores<T> weights;
        for_each_key_block([&](int first_key, int keys) {
            multiply(queries_, keys_, first_key, keys, weights);
            for (int i = 0; i < count_; ++i) {
                ArrayMap<T> row = visible_part(weights, i, first_key, keys);
                if (row.size() == 0) continue;
                const T larger = std::max(largest[i], scale_ * row.maxCoeff());
                const T shrink = std::exp(largest[i] - larger);
                row = (row * scale_ - larger).exp();
                total[i] = total[i] * shrink + row.sum();
                largest[i] = larger;
                if (first_key > 0) row_of(output_, i) *= shrink;
                drop(row, i, first_key);
            }
            add_product<T>({weights.data(), keys}, values_.from(first_key), output_, count_, map_.head_size, keys);
        });

        for (int i = 0; i < count_; ++i) {
            if (length_ > 0) row_of(output_, i) /= total[i];
            log_total(i) = length_ > 0 ? largest[i] + std::log(total[i]) : 0;
        }
    }

    /// Adds to the deltas.
    void backward(const TensorView& output_delta, const std::array<TensorRef, 3>& deltas) const {
        const Rows<T> arriving = own_rows(output_delta, map_.output());
        const Rows<T> query_deltas = own_rows(*deltas[0], map_.query);
        const Rows<T> key_deltas = shared_rows(*deltas[1], map_.key);
        const Rows<T> value_deltas = shared_rows(*deltas[2], map_.value);

        Scores<T> weights;
        Scores<T> slopes;
        for_each_key_block([&](int first_key, int keys) {
            multiply(queries_, keys_, first_key, keys, weights);
            multiply(arriving, values_, first_key, keys, slopes);
            for (int i = 0; i < count_; ++i) {
                ArrayMap<T> weight = visible_part(weights, i, first_key, keys);
                ArrayMap<T> slope = visible_part(slopes, i, first_key, keys);
                weight = (weight * scale_ - log_total(i)).exp();
                drop(slope, i, first_key);
                slope = (slope - (row_of(arriving, i) * row_of(output_, i)).sum()) * weight * scale_;
                drop(weight, i, first_key);
            }
            const int size = map_.head_size;
            if (query_deltas.data)
                add_product<T>({slopes.data(), keys}, keys_.from(first_key), query_deltas, count_, size, keys);
            if (key_deltas.data)
                add_product<T>({slopes.data(), keys, true}, queries_, key_deltas.from(first_key), keys, size, count_);
            if (value_deltas.data)
                add_product<T>({weights.data(), keys, true}, arriving, value_deltas.from(first_key), keys, size,
                               count_);
        });
    }

private:
    static Rows<T> rows_at(const TensorView& tensor, int start, int pitch) {
        return {{tensor.empty() ? nullptr : &tensor.values<T>()[start], pitch}};
    }

    /// This block's, in a tensor with a row for each query.
    [[nodiscard]] Rows<T> own_rows(const TensorView& tensor, AttentionMap::Columns columns) const {
        return rows_at(tensor, map_.start(columns, map_.queries, sample_, head_) + first_ * columns.pitch,
                       columns.pitch);
    }

    /// Those of this head's group, in a tensor with a row for each key.
    [[nodiscard]] Rows<T> shared_rows(const TensorView& tensor, AttentionMap::Columns columns) const {
        return rows_at(tensor, map_.start(columns, map_.keys, sample_, head_ / map_.group_size()), columns.pitch);
    }

    [[nodiscard]] ArrayMap<T> row_of(const Rows<T>& rows, int i) const { return {rows.from(i).data, map_.head_size}; }
    [[nodiscard]] int visible(int i) const { return map_.visible(batch_.first_position + first_ + i, length_); }

    [[nodiscard]] T& log_total(int i) const {
        return batch_.log_totals->values<T>()[(sample_ * map_.queries + first_ + i) * map_.heads + head_];
    }

    template <class Action>
    void for_each_key_block(const Action& action) const {
        const int end = visible(count_ - 1);
        for (int first = 0; first < end; first += block_keys) action(first, std::min(block_keys, end - first));
    }

    void multiply(const Rows<T>& own, const Rows<T>& shared, int first_key, int keys, Scores<T>& scores) const {
        std::fill_n(scores.begin(), count_ * keys, T{});
        add_product<T>(own, shared.from(first_key, true), {scores.data(), keys}, count_, keys, map_.head_size);
    }

    /// Also zeroes the rest of the row.
    ArrayMap<T> visible_part(Scores<T>& scores, int i, int first_key, int keys) const {
        T* const row = scores.data() + i * keys;
        const int seen = std::clamp(visible(i) - first_key, 0, keys);
        std::fill(row + seen, row + keys, T{});
        return {row, seen};
    }

    void drop(ArrayMap<T>& row, int i, int first_key) const {
        if (map_.dropout == 0) return;
        for (int k = 0; k < static_cast<int>(row.size()); ++k) row[k] *= map_.kept(draws_, first_ + i, first_key + k);
    }

    const AttentionBatch& batch_;
    const AttentionMap map_;
    const int sample_;
    const int head_;
    const int first_;
    const int count_;
    const int length_;
    const T scale_;
    const RandomSequence draws_;
    const Rows<T> queries_;
    const Rows<T> keys_;
    const Rows<T> values_;
    const Rows<T> output_;
};

/// One thread has all the blocks of `together` neighbouring heads.
template <class Action>
void for_each_block(const AttentionBatch& batch, int together, const Action& action) {
    const AttentionMap& map = batch.map;
    const Index cost = Index{together} * map.queries * map.keys * map.head_size / 8;
    with_scalar_of(*batch.output, [&]<class T>(T) {
        parallel_for(batch.output->shape[0] * map.heads / together, cost, [&](Index begin, Index end) {
            for (auto i = static_cast<int>(begin * together); i < end * together; ++i)
                for (int first = 0; first < map.queries; first += block_queries)
                    action(QueryBlock<T>(batch, i / map.heads, i % map.heads, first));
        });
    });
}

}  // namespace

void append_to_cache(const TensorView& packed, const TensorView& cache, Index first_position) {
    with_scalar_of(packed, [&]<class T>(T) {
        for (Index row = 0; row < packed.rows(); ++row)
            std::ranges::copy(
                packed.values<T>().subspan(row * packed.columns(), packed.columns()).last(cache.columns()),
                &cache.values<T>()[(first_position + row) * cache.columns()]);
    });
}

void attend(const AttentionBatch& batch) {
    for_each_block(batch, 1, [](const auto& block) { block.forward(); });
}

void attend_backward(const AttentionBatch& batch, const TensorView& output_delta,
                     const std::array<TensorRef, 3>& deltas) {
    for (size_t i = 0; i < deltas.size(); ++i)
        if (i == 0 || deltas[i]->data != deltas[0]->data)
            std::fill_n(static_cast<std::byte*>(deltas[i]->data), deltas[i]->bytes(), std::byte{});
    for_each_block(batch, batch.map.group_size(), [&](const auto& block) { block.backward(output_delta, deltas); });
}

}  // namespace lamina
