#include <lamina/framework/core/fail.h>
#include <lamina/operators/elementwise/multiply_op.h>
#include <lamina/operators/layers/transformer.h>
#include <lamina/operators/linear/bias_op.h>
#include <lamina/operators/linear/product_op.h>
#include <lamina/operators/normalization/layer_norm_op.h>
#include <lamina/operators/transformer/attention_op.h>
#include <lamina/operators/transformer/embedding_op.h>
#include <lamina/operators/transformer/position_ops.h>

#include <cmath>

namespace lamina {
namespace {

/// Hosts a product of what is in `slot`, and perhaps a bias. Gives the slot of the result.
size_t project(Layer& layer, size_t slot, Index units, const ParameterStyle& weight,
               const std::optional<ParameterStyle>& bias) {
    auto product = std::make_unique<ProductOp>(units, weight);
    const ProductOp& hosted = *product;
    layer.host_on({slot}, std::move(product));
    if (bias) layer.host<BiasOp>(hosted.fan_in(), *bias);
    return layer.last_slot();
}

Initializer glorot(Index inputs, Index outputs) {
    return {.radius = std::sqrt(6 / static_cast<double>(inputs + outputs))};
}

/// Hosts the operators of an attention layer, with the parameters of PyTorch's MultiheadAttention.
class AttentionBuilder {
public:
    AttentionBuilder(const Attention& settings, Layer& layer)
        : settings_(settings), layer_(layer), shapes_(layer.input_shapes()) {
        has_lengths_ = shapes_.size() > 1 && shapes_.back() == Shape{1};
        const size_t sequences = shapes_.size() - (has_lengths_ ? 1 : 0);
        if (sequences > 2) fail("reads one or two sequences, and then perhaps lengths shaped [1]");
        for (size_t i = 0; i < sequences; ++i) require_sequence(shapes_[i]);
        is_cross_ = sequences == 2;
        if (!settings.rotary && settings.rotary_base != Attention{}.rotary_base)
            fail(R"(its "rotary_base" has no effect without "rotary": true)");

        if (settings.head_size == 0 && features() % settings.heads != 0)
            fail("{} features do not divide into {} heads; change 'heads', or give a 'head_size'", features(),
                 settings.heads);
        core_ = {.heads = settings.heads,
                 .key_heads = settings.key_heads > 0 ? settings.key_heads : settings.heads,
                 .head_size = settings.head_size > 0 ? settings.head_size : features() / settings.heads,
                 .causal = settings.causal,
                 .dropout = settings.dropout};
        if (core_.head_size > max_elements / all_heads()) fail("its heads have over {} features in all", max_elements);
    }

    void build() {
        std::vector<size_t> operands;
        if (is_cross_)
            operands = {project_in(0, core_.heads, core_.heads, "q"),
                        project_in(1, core_.key_heads, core_.key_heads, "k"), project_in(1, core_.key_heads, 0, "v")};
        else
            operands = {project_in(0, all_heads(), core_.heads + core_.key_heads, "in")};
        if (has_lengths_) operands.push_back(shapes_.size() - 1);
        layer_.host_on(std::move(operands), std::make_unique<AttentionOp>(core_));
        project(layer_, layer_.last_slot(), features(), {"out_proj.weight"}, zero_bias("out_proj.bias"));
    }

private:
    [[nodiscard]] Index features() const { return shapes_.front().back(); }
    [[nodiscard]] Index all_heads() const { return core_.heads + 2 * core_.key_heads; }

    [[nodiscard]] std::optional<ParameterStyle> zero_bias(const char* name) const {
        return settings_.bias ? std::optional(ParameterStyle{name, Initializer::constant(0)}) : std::nullopt;
    }

    // Parameters of one name are saved as one, which the weights can be if their inputs are as wide.
    size_t project_in(size_t input, Index heads, Index turned_heads, const std::string& part) {
        const bool is_joined = !is_cross_ || shapes_[1].back() == features();
        const ParameterStyle weight{(is_joined ? "in" : part) + "_proj_weight",
                                    glorot(shapes_[input].back(), (is_joined ? all_heads() : heads) * core_.head_size)};
        project(layer_, input, heads * core_.head_size, weight, zero_bias("in_proj_bias"));
        if (settings_.rotary && turned_heads > 0)
            layer_.host<RotaryOp>(turned_heads, core_.head_size, settings_.rotary_base);
        return layer_.last_slot();
    }

    const Attention& settings_;
    Layer& layer_;
    const std::vector<Shape>& shapes_;
    bool has_lengths_ = false;
    bool is_cross_ = false;
    AttentionOp::Settings core_;
};

}  // namespace

void Embedding::fields(Fields& fields) {
    fields.required("vocabulary", vocabulary, positive_count);
    fields.required("features", features, positive_count);
    fields.optional("deviation", deviation, non_negative);
}

void Embedding::build(Layer& layer) const { layer.host<EmbeddingOp>(vocabulary, features, deviation); }

void PositionEmbedding::fields(Fields& fields) { fields.optional("deviation", deviation, non_negative); }

void PositionEmbedding::build(Layer& layer) const {
    layer.host<AddPositionsOp>(AddPositionsOp::Table::Learned, deviation);
}

void SinusoidalPositions::fields(Fields& fields) { fields.optional("base", base, {.low = 1}); }

void SinusoidalPositions::build(Layer& layer) const {
    layer.host<AddPositionsOp>(AddPositionsOp::Table::Sinusoidal, base);
}

void LayerNorm::fields(Fields& fields) {
    fields.optional("epsilon", epsilon, non_negative);
    fields.optional("bias", bias);
}

void LayerNorm::build(Layer& layer) const { layer.host<LayerNormOp>(epsilon, true, bias); }

void RmsNorm::fields(Fields& fields) { fields.optional("epsilon", epsilon, non_negative); }

void RmsNorm::build(Layer& layer) const { layer.host<LayerNormOp>(epsilon, false, false); }

void Attention::fields(Fields& fields) {
    constexpr Range count{.low = 0, .high = max_elements};
    fields.required("heads", heads, positive_count);
    fields.optional("causal", causal);
    fields.optional("key_heads", key_heads, count);
    fields.optional("head_size", head_size, count);
    fields.optional("dropout", dropout, proper_fraction);
    fields.optional("bias", bias);
    fields.optional("rotary", rotary);
    fields.optional("rotary_base", rotary_base, {.low = 1});
}

void Attention::build(Layer& layer) const { AttentionBuilder(*this, layer).build(); }

void SwiGlu::fields(Fields& fields) {
    fields.required("units", units, positive_count);
    fields.optional("bias", bias);
}

void SwiGlu::build(Layer& layer) const {
    if (layer.input_shapes().size() != 1) fail("takes 1 input, but is given {}", layer.input_shapes().size());
    const auto linear = [&](size_t slot, Index outputs, const std::string& name) {
        return project(layer, slot, outputs, {name + ".weight"},
                       bias ? std::optional(ParameterStyle{name + ".bias"}) : std::nullopt);
    };
    const size_t up = linear(0, units, "up_proj");
    linear(0, units, "gate_proj");
    layer.host_activation("silu");
    layer.host_on({layer.last_slot(), up}, std::make_unique<MultiplyOp>());
    linear(layer.last_slot(), layer.input_shapes().front().back(), "down_proj");
}

void register_transformer_layers() {
    register_layer<Embedding>();
    register_layer<PositionEmbedding>();
    register_layer<SinusoidalPositions>();
    register_layer<LayerNorm>();
    register_layer<RmsNorm>();
    register_layer<Attention>();
    register_layer<SwiGlu>();
}

}  // namespace lamina
