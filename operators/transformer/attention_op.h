#pragma once

#include <lamina/framework/operator/operator.h>
#include <lamina/operators/transformer/attention_map.h>

namespace lamina {

/// softmax(q kᵀ / sqrt(head_size)) v for each head, without ever holding all the scores. A query that sees no key gives
/// zeros.
///
/// It reads the queries, the keys and the values, side by side in one input or as three; and then perhaps the number of
/// keys in each sample. It keeps the logarithm of each softmax's divisor for the backward pass.
class AttentionOp final : public Operator {
public:
    struct Settings {
        Index heads = 1;
        Index key_heads = 1;
        Index head_size = 1;
        bool causal = false;
        double dropout = 0;
    };

    AttentionOp() = default;
    explicit AttentionOp(const Settings& settings) : settings_(settings) {}

    /// Which inputs hold the queries, the keys and the values.
    [[nodiscard]] std::array<size_t, 3> operands() const;
    [[nodiscard]] bool has_lengths() const { return input_shapes().size() % 2 == 0; }

    /// For that many queries. With a cache, the keys and the values are those in it, side by side.
    [[nodiscard]] AttentionMap map(Index queries, bool is_cached, bool is_training) const;

    /// Sets this operator's random numbers apart from all others'.
    [[nodiscard]] static unsigned label(size_t layer) { return ~static_cast<unsigned>(layer); }

    [[nodiscard]] std::string_view type() const override { return "attention"; }
    [[nodiscard]] std::optional<IntegerRange> integers(size_t input) const override;
    [[nodiscard]] std::vector<TensorSpec> output_specs() const override;
    [[nodiscard]] std::optional<Index> cached_width() const override;
    [[nodiscard]] std::string_view causal_setting() const override;
    [[nodiscard]] bool is_random() const override { return settings_.dropout > 0; }
    [[nodiscard]] bool keeps_samples_apart(bool is_training) const override { return !is_training || !is_random(); }

    void forward_propagate(ForwardPropagation& forward, size_t layer, bool is_training) const override;
    void back_propagate(ForwardPropagation& forward, BackPropagation& backward, size_t layer) const override;

protected:
    void fields(Fields& fields) override;
    void configure() override;

private:
    [[nodiscard]] bool is_packed() const { return input_shapes().size() < 3; }
    [[nodiscard]] Index query_width() const { return settings_.heads * settings_.head_size; }
    [[nodiscard]] Index key_width() const { return settings_.key_heads * settings_.head_size; }
    [[nodiscard]] Index key_count() const { return input_shapes()[operands()[1]][0]; }

    Settings settings_;
};

}  // namespace lamina
