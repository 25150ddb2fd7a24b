#include <lamina/framework/core/fail.h>
#include <lamina/framework/kernel/counters.h>
#include <lamina/framework/ranks/portion.h>
#include <lamina/framework/workspace/forward_propagation.h>
#include <lamina/framework/workspace/sequence_cache.h>
#include <lamina/operators/transformer/attention_blocks.h>
#include <lamina/operators/transformer/attention_op.h>
#include <lamina/operators/transformer/position_ops.h>

namespace lamina {
namespace {

AttentionBatch batch_of(const AttentionOp& op, const ForwardPropagation& forward, size_t layer, bool is_training) {
    AttentionBatch batch{.map = op.map(op.get_input(forward, layer).shape[1], forward.cache() != nullptr, is_training),
                         .output = &op.get_output(forward, layer),
                         .log_totals = &op.get_output(forward, layer, 1),
                         .random_state = &forward.counters().random_state,
                         .label = AttentionOp::label(layer)};
    batch.first_sample = static_cast<int>(forward.portion().before(batch.output->shape[0]));
    for (size_t i = 0; i < batch.operands.size(); ++i)
        batch.operands[i] = &op.get_input(forward, layer, op.operands()[i]);
    if (op.has_lengths()) batch.lengths = &op.get_input(forward, layer, op.input_slots.size() - 1);
    return batch;
}

}  // namespace

void AttentionOp::fields(Fields& fields) {
    fields.required("heads", settings_.heads, positive_count);
    fields.required("key_heads", settings_.key_heads, positive_count);
    fields.required("head_size", settings_.head_size, positive_count);
    fields.optional("causal", settings_.causal);
    fields.optional("dropout", settings_.dropout, proper_fraction);
}

void AttentionOp::configure() {
    const std::vector<Shape>& shapes = input_shapes();
    if (shapes.empty() || shapes.size() > 4) fail("takes 1 to 4 inputs, but is given {}", shapes.size());
    if (settings_.heads % settings_.key_heads != 0)
        fail("{} heads do not divide into {} groups; choose key_heads that divide them", settings_.heads,
             settings_.key_heads);
    for (const size_t input : operands()) require_sequence(shapes[input]);

    std::vector<Shape> wanted{{shapes[0][0], query_width() + (is_packed() ? 2 * key_width() : 0)}};
    if (!is_packed()) wanted.resize(3, {key_count(), key_width()});
    if (has_lengths()) wanted.push_back({1});
    for (size_t i = 0; i < shapes.size(); ++i)
        if (shapes[i] != wanted[i])
            fail("its input {} must be shaped {}, not {}", i, to_string(wanted[i]), to_string(shapes[i]));
}

std::array<size_t, 3> AttentionOp::operands() const {
    return is_packed() ? std::array<size_t, 3>{} : std::array<size_t, 3>{0, 1, 2};
}

AttentionMap AttentionOp::map(Index queries, bool is_cached, bool is_training) const {
    const auto narrow = [](Index size) { return static_cast<int>(size); };
    const auto columns = [&](size_t operand, Index first) {
        return AttentionMap::Columns{narrow(is_packed() ? first : 0),
                                     narrow(input_shapes()[operands()[operand]].back())};
    };
    const int width = narrow(key_width());
    return {.queries = narrow(queries),
            .keys = narrow(key_count()),
            .heads = narrow(settings_.heads),
            .key_heads = narrow(settings_.key_heads),
            .head_size = narrow(settings_.head_size),
            .query = columns(0, 0),
            .key = is_cached ? AttentionMap::Columns{0, 2 * width} : columns(1, query_width()),
            .value = is_cached ? AttentionMap::Columns{width, 2 * width} : columns(2, query_width() + width),
            .causal = settings_.causal,
            .dropout = is_training ? static_cast<float>(settings_.dropout) : 0};
}

std::optional<IntegerRange> AttentionOp::integers(size_t input) const {
    if (!has_lengths() || input + 1 != input_shapes().size()) return std::nullopt;
    return IntegerRange{0, key_count()};
}

std::vector<TensorSpec> AttentionOp::output_specs() const {
    return {{.shape = input_shape().with_last(query_width())},
            {"log_totals", input_shape().with_last(settings_.heads), Element::Wide}};
}

std::string_view AttentionOp::causal_setting() const { return settings_.causal ? "" : R"("causal": true)"; }

std::optional<Index> AttentionOp::cached_width() const {
    return settings_.causal && input_shapes().size() == 1 ? std::optional(2 * key_width()) : std::nullopt;
}

void AttentionOp::forward_propagate(ForwardPropagation& forward, size_t layer, bool is_training) const {
    AttentionBatch batch = batch_of(*this, forward, layer, is_training);
    if (const SequenceCache* cache = forward.cache()) {
        batch.first_position = static_cast<int>(first_position(forward));
        batch.operands[1] = batch.operands[2] = &cache->of(*this);
        append_to_cache(get_input(forward, layer), cache->of(*this), batch.first_position);
    }
    attend(batch);
}

void AttentionOp::back_propagate(ForwardPropagation& forward, BackPropagation& backward, size_t layer) const {
    std::array<TensorRef, 3> deltas{};
    for (size_t i = 0; i < deltas.size(); ++i) deltas[i] = &get_input_delta(backward, layer, operands()[i]);
    attend_backward(batch_of(*this, forward, layer, true), get_output_delta(backward, layer), deltas);
}

}  // namespace lamina
