#pragma once

// The layers of transformers. A sequence is shaped [positions, features], and padded at its end.

#include <lamina/framework/network/layer.h>

#include <string>

namespace lamina {

/// Looks up a learned row for each token id, and zeros for `padding_id`. Its further output "lengths" counts each
/// sample's positions up to its last token.
struct Embedding {
    Index vocabulary = 0;
    Index features = 0;
    double deviation = 1;  ///< Of the first weights, which are normal.
    std::string activation{};

    static constexpr auto type = "embedding";
    void fields(Fields& fields);
    void build(Layer& layer) const;
};

/// Adds a learned row to each position.
struct PositionEmbedding {
    double deviation = 1;
    std::string activation{};

    static constexpr auto type = "position_embedding";
    void fields(Fields& fields);
    void build(Layer& layer) const;
};

/// Adds the sine and the cosine of position / base^(2i / features) to features 2i and 2i + 1.
struct SinusoidalPositions {
    double base = 10000;
    std::string activation{};

    static constexpr auto type = "sinusoidal_positions";
    void fields(Fields& fields);
    void build(Layer& layer) const;
};

/// Normalises along the last axis.
struct LayerNorm {
    double epsilon = 1e-5;
    bool bias = true;
    std::string activation{};

    static constexpr auto type = "layer_norm";
    void fields(Fields& fields);
    void build(Layer& layer) const;
};

/// Divides by the root mean square along the last axis.
struct RmsNorm {
    double epsilon = 0x1p-23;
    std::string activation{};

    static constexpr auto type = "rms_norm";
    void fields(Fields& fields);
    void build(Layer& layer) const;
};

/// Multi-head attention with its projections. It reads a sequence; then, for cross-attention, a second one that gives
/// the keys and values; and then, to mask padding, the lengths of the one that gives the keys.
struct Attention {
    Index heads = 0;
    bool causal = false;
    Index key_heads = 0;  ///< Fewer than `heads` makes groups of them share keys and values. 0 for as many.
    Index head_size = 0;  ///< 0 for features / heads.
    double dropout = 0;   ///< Of the attention weights.
    bool bias = true;
    bool rotary = false;  ///< Turns queries and keys by their positions.
    double rotary_base = 10000;
    std::string activation{};

    static constexpr auto type = "attention";
    void fields(Fields& fields);
    void build(Layer& layer) const;
};

/// The gated feed-forward block down_proj(silu(gate_proj(x)) * up_proj(x)), with so many hidden units.
struct SwiGlu {
    Index units = 0;
    bool bias = false;
    std::string activation{};

    static constexpr auto type = "swiglu";
    void fields(Fields& fields);
    void build(Layer& layer) const;
};

void register_transformer_layers();

}  // namespace lamina
