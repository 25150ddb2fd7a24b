#include "operators/harness.h"

namespace lamina::test {
namespace {

/// Two blocks, each with a residual around its attention and around its feed-forward part.
Graph language_model(const LayerDefinition& norm, const Attention& attention, const LayerDefinition& feed_forward) {
    Graph graph;
    graph.input("text", {21});
    graph.add(Embedding{.vocabulary = 19, .features = 24}, {}, "tokens");
    std::string stream = graph.add(PositionEmbedding{});
    for (int block = 0; block < 2; ++block) {
        stream = graph.add(Add{}, {stream, graph.add(attention, {graph.add(norm, stream), "tokens:lengths"})});
        graph.add(norm);
        stream = graph.add(Add{}, {stream, graph.add(feed_forward)});
    }
    graph.add(norm);
    graph.add(tied(Dense{.units = 19}, "tokens"));
    return graph;
}

std::vector<Case> token_cases() {
    return {
        {"embedding", {{9}, {Embedding{.vocabulary = 5, .features = 16}}}, 4},
        {"embedding of ids that bf16 would round", {{3, 11}, {Embedding{.vocabulary = 3001, .features = 7}}}},
        {"embedding of many tokens", {{700}, {Embedding{.vocabulary = 3, .features = 136}}}, 2},
        {"learned positions", {{5, 8}, {PositionEmbedding{}}}},
        {"sinusoidal positions", {{6, 7}, {SinusoidalPositions{.base = 100}}}},
        {"layer norm", {{37, 384}, {LayerNorm{}}}, 2},
        {"layer norm of odd rows", {{5}, {LayerNorm{.bias = false, .activation = "tanh"}}}, 70},
        {"layer norm of wide rows", {{2, 8}, {Dense{.units = 2310}, LayerNorm{}}}, 2},
        {"RMS norm", {{4, 3, 64}, {RmsNorm{}}}},
        {"SwiGLU", {{5, 16}, {SwiGlu{.units = 24, .bias = true}}}},
        {"a padded language model", language_model(LayerNorm{}, {.heads = 3, .causal = true}, Dense{.units = 24}), 3,
         CrossEntropy{.ignore_padding = true}},
    };
}

std::vector<Case> attention_cases() {
    return {
        {"causal attention", {{192, 128}, {Attention{.heads = 2, .causal = true}}}, 2},
        {"attention with odd heads", {{70, 15}, {Attention{.heads = 3, .bias = false}}}, 2},
        {"grouped keys, turned, with dropout",
         joining(
             {{75, 16}, {1}},
             Attention{.heads = 4, .causal = true, .key_heads = 2, .head_size = 40, .dropout = 0.3, .rotary = true}),
         4},
        {"cross-attention over padding", joining({{5, 16}, {3, 16}, {1}}, Attention{.heads = 1}), 12},
        {"cross-attention with a wide head", joining({{1, 8}, {131, 12}}, Attention{.heads = 1, .head_size = 264}), 2},
        {"long attention", {{1030, 8}, {Attention{.heads = 1, .causal = true, .head_size = 128}}}, 1},
    };
}

/// The loss sees the input itself.
std::vector<Case> vocabulary_cases() {
    const auto unchanged = [](const Shape& shape) { return Graph(shape, {Activation{"identity"}}); };
    const Numbers weights = Tensor::random({4096}, 1, 0.5, 2).to_vector<double>();
    return {
        {"a vocabulary of odd size", unchanged({3, 20011}), 2, CrossEntropy{}},
        {"a smoothed and padded vocabulary", unchanged({4, 4099}), 2,
         CrossEntropy{.label_smoothing = 0.1, .ignore_padding = true}},
        {"a weighted vocabulary", unchanged({4096}), 5, CrossEntropy{.class_weights = weights}},
    };
}

const Family tokens("Embeddings, positions and norms", token_cases);
const Family attention("Attentions", attention_cases);
const Family vocabularies("Losses over vocabularies", vocabulary_cases);

}  // namespace
}  // namespace lamina::test
