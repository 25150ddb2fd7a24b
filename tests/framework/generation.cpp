#include <lamina/framework/generation/generator.h>
#include <lamina/framework/workspace/sequence_cache.h>
#include <lamina/lamina.h>

#include "support/catch.h"
#include "support/compare.h"
#include "support/device.h"

#include <cmath>
#include <numeric>

namespace lamina::test {
namespace {

using Tokens = std::vector<std::int32_t>;

Graph decoder(Index positions, const LayerDefinition& places, const Attention& attention) {
    Graph graph;
    graph.input("text", {positions});
    graph.add(Embedding{.vocabulary = 24, .features = 32, .deviation = 0.3}, {}, "tokens");
    const std::string stream = graph.add(places);
    graph.add(RmsNorm{});
    graph.add(Add{}, {stream, graph.add(attention)});
    graph.add(LayerNorm{});
    graph.add(tied(Dense{.units = 24, .bias = false}, "tokens"));
    return graph;
}

Graph small_decoder() { return decoder(40, PositionEmbedding{}, {.heads = 4, .causal = true, .dropout = 0.5}); }

Graph long_decoder() {
    return decoder(300, SinusoidalPositions{},
                   {.heads = 4, .causal = true, .key_heads = 2, .head_size = 64, .rotary = true});
}

Tokens prompt_of(Index length) { return Tensor::random({length}, 5, 0, 24, DataType::I32).to_vector<std::int32_t>(); }

Tokens generated(Generator&& generator, const Tokens& prompt, size_t count) {
    generator.add(prompt);
    Tokens tokens;
    while (tokens.size() < count) tokens.push_back(generator.next());
    return tokens;
}

/// The share of the draws that each token gets.
std::vector<double> shares(const Sampling& sampling, const std::vector<double>& probabilities) {
    constexpr int draws = 20000;
    std::vector<float> logits(probabilities.size());
    std::ranges::transform(probabilities, logits.begin(),
                           [](double p) { return static_cast<float>(std::log(p) + 100); });
    Sampler sampler(sampling);
    std::vector<double> result(logits.size());
    for (int i = 0; i < draws; ++i) result.at(sampler.draw(logits)) += 1.0 / draws;
    return result;
}

}  // namespace

TEST_CASE("Generating with the cache gives the same tokens as without it", "[device]") {
    const Network network(small_decoder(), execution());
    REQUIRE(Generator(network).is_cached());
    REQUIRE(!Generator(network, {}, Caching::Off).is_cached());
    for (const Index length : {1, 19, 55})
        for (const Sampling& sampling :
             {Sampling{.temperature = 0}, Sampling{.temperature = 2, .top_k = 12, .top_p = 0.9, .seed = 3}}) {
            INFO("a prompt of " << length << " at the temperature " << sampling.temperature);
            const Tokens cached = generated(Generator(network, sampling), prompt_of(length), 70);
            CHECK(cached == generated(Generator(network, sampling, Caching::Off), prompt_of(length), 70));
        }
}

TEST_CASE("A cache gives the logits of the whole sequence in every precision", "[device]") {
    const Tokens tokens = prompt_of(300);
    const Tensor expected = predict(Network(long_decoder(), {.device = Device::Cpu, .precision = Precision::Fp64}),
                                    Dataset(Tensor::from({1, 300}, tokens)), 1)
                                .reshaped({300, 24});
    for (const Execution& execution : all_executions()) {
        if (execution.kernels == Kernels::Library) continue;
        INFO(describe(execution));
        const Network network(long_decoder(), execution);
        ForwardPropagation forward(network);
        for (const auto [first, count] : {std::array{0, 275}, {275, 1}, {276, 24}, {100, 3}})
            CHECK(relative_error(forward.extend(std::span(tokens).subspan(first, count), first),
                                 expected.slice(first + count - 1, 1)) <= tolerance(execution.precision));
        CHECK_THROWS_WITH(forward.extend(std::span(tokens).first(1), 200), mentions("holds 103 positions"));
        CHECK_THROWS_WITH(forward.extend(tokens, 1), mentions("length of 300"));
    }
}

TEST_CASE("A recurrent network goes on from its cached states on the CPU") {
    const Graph graph(
        {30}, {Embedding{.vocabulary = 24, .features = 5}, Lstm{.units = 230, .layers = 2, .return_sequences = true},
               Gru{.units = 7, .return_sequences = true}, Dense{.units = 24}});
    const Tokens tokens = prompt_of(30);
    for (const Kernels kernels : {Kernels::Auto, Kernels::Reference}) {
        const Network network(graph, {.device = Device::Cpu, .kernels = kernels, .poison = true});
        REQUIRE(can_cache(network));
        const Tensor expected = predict(network, Dataset(Tensor::from({1, 30}, tokens)), 1).reshaped({30, 24});
        ForwardPropagation forward(network);
        for (const auto [first, count] : {std::array{0, 19}, {19, 1}, {20, 10}, {4, 17}, {0, 1}})
            CHECK(relative_error(forward.extend(std::span(tokens).subspan(first, count), first),
                                 expected.slice(first + count - 1, 1)) <= tolerance(Precision::Fp32));
    }
}

TEST_CASE("A network that needs the whole sequence generates without a cache") {
    const Network network({6}, {Embedding{.vocabulary = 5, .features = 4}, Flatten{}, Dense{.units = 5}}, execution());
    CHECK(!can_cache(network));
    CHECK(!can_cache(Network(decoder(6, PositionEmbedding{}, {.heads = 1}), execution())));

    Generator generator(network);
    generator.add(Tokens{3, 1});
    const Tensor expected = predict(network, Dataset(Tensor::from({1, 6}, Tokens{3, 1, -1, -1, -1, -1})), 1);
    CHECK(std::ranges::equal(generator.logits(), expected.values<float>()));
}

TEST_CASE("Tokens are drawn as often as temperature, top-k and top-p say") {
    const std::vector probabilities{0.1, 0.4, 0.0, 0.2, 0.3};
    const auto check = [&](const Sampling& sampling, std::vector<double> weights) {
        const double total = std::reduce(weights.begin(), weights.end());
        const std::vector<double> found = shares(sampling, probabilities);
        for (size_t i = 0; i < found.size(); ++i)
            CHECK(found[i] == Approx(weights[i] / total).margin(weights[i] > 0 ? 0.012 : 0));
    };
    check({}, probabilities);
    check({.temperature = 0}, {0, 1, 0, 0, 0});
    check({.temperature = 1e-300}, {0, 1, 0, 0, 0});
    check({.temperature = 0.5}, {1, 16, 0, 4, 9});
    check({.top_k = 2}, {0, 4, 0, 0, 3});
    check({.top_k = 99, .top_p = 0.75}, {0, 4, 0, 2, 3});
    check({.top_k = 3, .top_p = 0.75}, {0, 4, 0, 0, 3});
    check({.top_p = 1e-9}, {0, 1, 0, 0, 0});
    check({.excluded = {4, 1}}, {1, 0, 0, 2, 0});
    CHECK(shares({.seed = 1}, probabilities) != shares({.seed = 2}, probabilities));
}

TEST_CASE("What cannot generate says why") {
    const Network network(small_decoder(), execution());
    CHECK_THROWS_WITH(Generator(network).next(), mentions("give a prompt"));
    CHECK_THROWS_WITH(Generator(network).add(Tokens{24}), mentions("from 0 to 23"));
    CHECK_THROWS_WITH(Generator(network, {.temperature = -1}), mentions("temperature"));
    CHECK_THROWS_WITH(Generator(network, {.top_p = 0}), mentions("top-p"));
    CHECK_THROWS_WITH(Generator(Network({4}, {Dense{.units = 4}})), mentions("token ids"));
    CHECK_THROWS_WITH(Generator(Network({4}, {Embedding{.vocabulary = 5, .features = 3}})), mentions("[4, 5]"));
    CHECK_THROWS_WITH(Generator(Network({4}, {Embedding{.vocabulary = 5, .features = 3},
                                              Dense{.units = 5, .activation = "softmax"}})),
                      mentions("must end in logits"));
    CHECK_THROWS_WITH(Sampler({}).draw(std::vector{1.0F, std::nanf("")}), mentions("token 1"));
}

}  // namespace lamina::test
