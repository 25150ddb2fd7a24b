#include <lamina/operators/layers/transformer.h>
#include <lamina/serialization/onnx/import/attention.h>
#include <lamina/serialization/onnx/import/matrix_stack.h>
#include <lamina/serialization/onnx/import/patterns.h>

#include <nlohmann/json.hpp>

#include <cmath>
#include <utility>

namespace lamina::onnx::importing {
namespace {

/// factor * (weight x + bias), for each row of the input.
struct Projection {
    size_t input;
    Value weight;
    std::optional<Value> bias{};
    double factor = 1;

    [[nodiscard]] Index units() const { return weight.extent(0); }
    [[nodiscard]] Index features() const { return weight.extent(1); }
};

Value cut_rows(Builder& builder, const Value& rows, const DraftLayer::Cut& cut) {
    Integers extents = rows.extents();
    const Index runs = extents[0] / cut.width;
    const Value grouped = builder.reshape(rows, {runs, cut.width, rows.size() / extents[0]});
    extents[0] = runs * cut.count;
    return builder.reshape(slice(builder, grouped, 1, cut.start, cut.count), extents);
}

std::optional<Projection> projection_in(Builder& builder, size_t position, int depth = 6) {
    const DraftLayer layer = builder.draft.layers[position];
    const auto bias = layer.weights.contains("bias") ? std::optional(layer.weights.at("bias")) : std::nullopt;
    if (layer.type == "dense") return Projection{layer.inputs.front().layer, layer.weights.at("weight"), bias};
    if (depth == 0 || layer.inputs.size() != 1) return std::nullopt;
    std::optional<Projection> earlier = projection_in(builder, layer.inputs.front().layer, depth - 1);
    if (!earlier) return std::nullopt;

    const Json& settings = *layer.settings;
    if (layer.type == "bias" && !earlier->bias && earlier->factor == 1 && layer.shape.back() == earlier->units()) {
        earlier->bias = bias;
    } else if (layer.type == "unscaling" && settings.at("offset") == 0 && settings.at("scale").is_number()) {
        earlier->factor *= settings.at("scale").get<double>();
    } else if (layer.cut && earlier->units() % layer.cut->width == 0) {
        if (earlier->bias) earlier->bias = cut_rows(builder, *earlier->bias, *layer.cut);
        earlier->weight = cut_rows(builder, earlier->weight, *layer.cut);
    } else {
        return std::nullopt;
    }
    return earlier;
}

/// Softmax gives exactly 0 for a score so low.
bool hides(double score) { return score <= -1e9; }

struct Scores {
    Expression unmasked;
    bool is_causal = false;
};

/// Nothing if there is a mask that is not the causal one.
std::optional<Scores> without_mask(Constants& constants, const Expression& scores) {
    if (!scores.is("Add") && !scores.is("Where")) return Scores{scores};
    const bool adds = scores.is("Add");
    const size_t first = adds ? 0 : 1;
    const bool is_first_kept = scores[first + 1].value().is_constant();
    const Expression other = scores[is_first_kept ? first + 1 : first];
    const Value& mask = adds ? other.value() : scores[0].value();
    if (!mask.is_constant() || !(adds || hides(other.number().value_or(0)))) return std::nullopt;

    const Expression unmasked = scores[is_first_kept ? first : first + 1];
    if (adds && constants.all_of(mask, [](double term) { return term == 0; })) return Scores{unmasked};
    const Value& all = scores.value();
    const Index queries = all.extent(all.rank() - 2);
    const Index keys = all.extent(all.rank() - 1);
    if (mask.rank() < 2 || mask.extent(mask.rank() - 2) != queries || mask.extent(mask.rank() - 1) != keys)
        return std::nullopt;
    for (Index i = 0; const double entry : constants.numbers(mask)) {
        const bool is_later = i % keys > i / keys % queries;
        const bool is_hidden = adds ? hides(entry) : (entry != 0) != is_first_kept;
        if (is_hidden != is_later || (adds && !is_hidden && entry != 0)) return std::nullopt;
        ++i;
    }
    return Scores{unmasked, true};
}

bool is_softmax_of_rows(const Expression& weights) {
    if (!weights.is("Softmax")) return false;
    const size_t rank = weights.value().rank();
    const Call call = weights.call();
    return axis_among(call.get<Index>("axis", call.scope.opset < 13 ? 1 : -1), rank) == rank - 1;
}

class AttentionMaker {
public:
    AttentionMaker(Builder& builder, const Value& result)
        : builder_(builder), result_(result), stack_(builder, result), head_size_(result.extent(result.rank() - 1)) {}

    /// The operands are shaped [..., positions, head size].
    Value make(const std::array<Value, 3>& operands, double scale, bool is_causal) {
        std::vector<Projection> parts;
        std::vector<Reading> inputs;
        for (const Value& x : operands) {
            if (x.is_constant() || without_positions(x) != without_positions(result_)) return result_;
            const Reading heads = merged_heads(x);
            const std::optional<Projection> part = projection_in(builder_, heads.layer);
            if (!part || part->units() != heads.shape.back()) return result_;
            parts.push_back(*part);
            inputs.push_back({part->input, {heads.shape[0], part->features()}});
        }
        const auto is_same = [&](size_t a, size_t b) {
            return inputs[a].layer == inputs[b].layer && inputs[a].shape == inputs[b].shape;
        };
        if (!is_same(1, 2)) return result_;
        inputs.resize(is_same(0, 1) ? 1 : 2);

        // The layer divides the scores by the root of the head size; any other factor goes into the queries.
        parts[0].factor *= scale * std::exchange(parts[1].factor, 1) * std::sqrt(head_size_);
        const Weights weights = weights_of(parts);
        const bool is_usual = stack_.matrices() * head_size_ == parts[0].features();
        const Attention attention{.heads = stack_.matrices(),
                                  .causal = is_causal,
                                  .head_size = is_usual ? 0 : head_size_,
                                  .bias = weights.contains("in_proj_bias")};
        const Reading heads = merged_heads(result_);
        builder_.attentions[heads.layer] = builder_.add(attention, inputs, weights);
        const Integers split{builder_.batch(), heads.shape[0], stack_.matrices(), head_size_};
        return stack_.restored(builder_.reshape(builder_.value_of(heads), split).transposed({0, 2, 1, 3}))
            .typed_like(result_);
    }

private:
    static Integers without_positions(const Value& x) {
        Integers extents = x.extents();
        extents[extents.size() - 2] = 1;
        return extents;
    }

    /// [positions, heads * head size].
    Reading merged_heads(const Value& x) {
        const Value heads = stack_.by_sample(x).transposed({0, 2, 1, 3});
        return builder_.read(builder_.reshape(heads, {heads.extent(0), heads.extent(1), heads.extent(2) * head_size_}));
    }

    Weights weights_of(const std::vector<Projection>& parts) {
        Constants& constants = builder_.constants;
        Values matrices;
        Values biases;
        for (const Projection& part : parts) {
            const auto scaled = [&](const Value& x) {
                const Value wide = constants.converted(x, x.type == DataType::F64 ? x.type : DataType::F32);
                Value result = std::abs(part.factor - 1) < 1e-6 ? wide : times(builder_, wide, part.factor);
                result.origin = x.origin;
                return result;
            };
            matrices.push_back(scaled(part.weight));
            biases.push_back(part.bias ? scaled(*part.bias) : constants.filled({part.units()}, 0));
        }
        Weights weights;
        if (parts[0].features() == parts[1].features())
            weights = {{"in_proj_weight", constants.joined(matrices, 0)}};
        else
            weights = {{"q_proj_weight", matrices[0]}, {"k_proj_weight", matrices[1]}, {"v_proj_weight", matrices[2]}};
        if (parts[0].bias || parts[1].bias || parts[2].bias) weights["in_proj_bias"] = constants.joined(biases, 0);
        return weights;
    }

    Builder& builder_;
    const Value& result_;
    MatrixStack stack_;
    Index head_size_;
};

}  // namespace

Value recognise_attention(Call& call, const Value& result) {
    Expression weights(call, call.node.inputs.front());
    if (weights.is("Cast")) weights = weights[0];
    if (!is_softmax_of_rows(weights) || weights.value().rank() < 2 || call.input(1).rank() < 2) return result;
    const std::optional<Scores> scores = without_mask(call.constants, weights[0]);
    if (!scores) return result;
    Factors factors;
    factors.multiply(scores->unmasked);
    if (factors.terms.size() != 1 || !factors.terms.front().is("MatMul")) return result;

    const Expression products = factors.terms.front();
    const Value& queries = products[0].value();
    const Value& keys = products[1].value();
    if (queries.rank() < 2 || keys.rank() < 2 || products.value().extents() != weights.value().extents()) return result;
    const Order swap = moving(keys.rank(), keys.rank() - 1, keys.rank() - 2);
    return AttentionMaker(call.builder, result)
        .make({queries, keys.transposed(swap), call.input(1)}, factors.coefficient, scores->is_causal);
}

}  // namespace lamina::onnx::importing
