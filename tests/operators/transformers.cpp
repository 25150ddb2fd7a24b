// What the shared harness cannot see: ids, masks, ties and the messages for their misuse.

#include <lamina/lamina.h>

#include "operators/harness.h"
#include "support/catch.h"
#include "support/compare.h"
#include "support/device.h"

namespace lamina::test {
namespace {

using Ids = std::vector<std::int32_t>;

Graph tagger(Index positions) {
    Graph graph;
    graph.input("text", {positions});
    graph.add(Embedding{.vocabulary = 6, .features = 8}, {}, "tokens");
    graph.add(Attention{.heads = 2}, {"tokens", "tokens:lengths"});
    graph.add(tied(Dense{.units = 6}, "tokens"), {}, "head");
    return graph;
}

}  // namespace

TEST_CASE("Token ids stay exact in every precision and from every stored type", "[device]") {
    constexpr Index vocabulary = 70001;
    const std::vector ids{70000.0, 257.0, 2049.0, -1.0, 65537.0, 0.0};
    std::vector<float> rows(vocabulary);
    for (Index id = 0; id < vocabulary; ++id) rows[id] = static_cast<float>(id % 101 + 1);
    std::vector<float> expected(ids.size());
    std::ranges::transform(ids, expected.begin(),
                           [&](double id) { return id < 0 ? 0 : rows[static_cast<size_t>(id)]; });

    for (const Execution& execution : all_executions())
        for (const DataType type : {DataType::I64, DataType::I32, DataType::F32}) {
            INFO(describe(execution) << " from " << to_string(type));
            Network network({3}, {Embedding{.vocabulary = vocabulary, .features = 1}}, execution);
            network.set_weights({{"embedding_0.weight", Tensor::from({vocabulary, 1}, rows)}});
            const Tensor stored = Tensor::copy_of(Tensor::from({2, 3}, ids), type);
            CHECK(ForwardPropagation(network).predict(stored).to_vector<float>() == expected);
            CHECK(predict(network, Dataset(stored), 2).to_vector<float>() == expected);
        }
}

TEST_CASE("A wrong id, length or label is an error that names its sample") {
    const Network network(tagger(2), execution());
    for (const double id : {6.0, -2.0, 1.5}) {
        const Tensor ids = Tensor::from({2, 2}, std::vector{0.0, 5.0, id, 0.0});
        CHECK_THROWS_WITH(ForwardPropagation(network).predict(ids), mentions("sample 1") && mentions("from 0 to 5"));
        CHECK_THROWS_WITH(predict(network, Dataset(ids), 2), mentions("input 'text': sample 1"));
    }

    const Tensor padded = Tensor::from({1, 2}, Ids{3, -1});
    CHECK_THROWS_WITH(evaluate(network, CrossEntropy{}, Dataset(padded, padded), 1), mentions("ignore_padding"));

    const Network masked(joining({{3, 4}, {1}}, Attention{.heads = 1}), execution());
    Dataset data(Tensor::zeros({1, 3, 4}));
    data.inputs.push_back({Tensor::from({1, 1}, Ids{4})});
    CHECK_THROWS_WITH(predict(masked, data, 1), mentions("holds 4") && mentions("from 0 to 3"));
}

TEST_CASE("Padding changes no loss, accuracy or gradient", "[device]") {
    const auto results = [](const Ids& ids, const Ids& labels) {
        Network network(tagger(std::ssize(ids)), execution());
        ForwardPropagation forward(network);
        BackPropagation backward(network, forward, {.loss = CrossEntropy{.ignore_padding = true}});
        forward.propagate(Tensor::from({1, std::ssize(ids)}, ids), Mode::Training);
        backward.compute_loss(Tensor::from({1, std::ssize(ids)}, labels));
        backward.propagate();
        return std::pair(backward.metrics(), backward.get_gradients());
    };
    const auto [metrics, gradients] = results({4, 0, 2}, {4, 1, 2});
    const auto [padded_metrics, padded_gradients] = results({4, 0, 2, -1, -1}, {4, 1, 2, -1, -1});
    CHECK(padded_metrics.loss == Approx(metrics.loss));
    CHECK(padded_metrics.accuracy == metrics.accuracy);
    for (const auto& [name, gradient] : gradients) {
        INFO(name);
        CHECK(relative_error(named(padded_gradients, name), gradient) <= tolerance(Precision::Fp32));
    }
}

TEST_CASE("Accumulated sequences of 1 and 9 tokens weigh as one batch of 10", "[device]") {
    const Tensor ids = Tensor::from({2, 9}, Ids{3, -1, -1, -1, -1, -1, -1, -1, -1, 0, 1, 2, 3, 4, 5, 0, 1, 2});
    const auto trained = [&](Index batch_size) {
        Network network(tagger(9), execution());
        TrainingOptions options{.loss = CrossEntropy{.ignore_padding = true}, .optimizer = Sgd{.learning_rate = 0.5}};
        options.epochs = 1;
        options.batch_size = batch_size;
        options.accumulation = 2 / batch_size;
        Trainer(network, options).fit(Dataset(ids, ids));
        return network.get_weights();
    };
    const NamedTensors together = trained(2);
    for (const auto& [name, weight] : trained(1)) {
        INFO(name);
        CHECK(relative_error(weight, named(together, name)) <= tolerance(Precision::Fp32));
    }
}

TEST_CASE("Among a vocabulary's logits, only the first of the largest is a hit", "[device]") {
    constexpr Index classes = 5003;
    const Tensor logits = Tensor::random({4, classes}, 1);
    for (Index row = 0; row < 4; ++row)
        for (const Index column : {Index{1}, Index{4500}, classes - 1})
            logits.values<float>()[row * classes + column] = 2;
    const Network network({classes}, {Activation{"identity"}}, execution());
    const Dataset data(logits, Tensor::from({4}, Ids{4500, 1, 7, classes - 1}));
    CHECK(evaluate(network, CrossEntropy{}, data, 4).accuracy == 0.25);
}

TEST_CASE("A query that sees no key attends to zeros, with finite gradients", "[device]") {
    Network network(joining({{2, 4}, {1}}, Attention{.heads = 1}), execution());
    ForwardPropagation forward(network);
    BackPropagation backward(network, forward, {.input_deltas = true});
    const Tensor x = Tensor::random({1, 2, 4}, 1);
    const Tensor lengths = Tensor::from({1, 1}, Ids{0});
    forward.propagate(std::vector<TensorView>{x, lengths}, Mode::Training);
    backward.propagate(x);
    CHECK(forward.output().to_vector<float>() == std::vector<float>(8));
    CHECK(backward.input_delta().to_vector<float>() == std::vector<float>(8));
}

TEST_CASE("A tied weight learns from all its layers, though its owner leads to no loss", "[device]") {
    Graph graph;
    graph.input("x", {1});
    const Dense single{.units = 1, .bias = false};
    graph.add(single, {"x"}, "owner");
    graph.add(tied(single, "owner"), {"x"});
    graph.add(tied(single, "owner"), {}, "square");
    graph.set_outputs({"owner", "square"});
    Network network(graph, execution());
    const auto one = [](float value) { return Tensor::from({1, 1}, std::vector{value}); };
    network.set_weights({{"owner.weight", one(2)}});

    // The loss is w^4.
    ForwardPropagation forward(network);
    BackPropagation backward(network, forward,
                             {.loss = {{"square", MeanSquaredError{}}}, .optimizer = Sgd{.learning_rate = 0.01}});
    forward.propagate(one(1), Mode::Training);
    backward.compute_loss(one(0));
    backward.propagate();
    backward.update();
    CHECK(network.get_weights().at(0).tensor.to_vector<double>().at(0) == Approx(2 - 0.01 * 32));
}

TEST_CASE("Tied weights are counted and saved once, and must agree") {
    const Network network(tagger(3), execution());
    CHECK(network.parameter_count() == 6 * 8 + 4 * (8 * 8 + 8) + 6);
    CHECK_THROWS(named(network.get_weights(), "head.weight"));
    CHECK(named(network.get_weights(), "head.bias").size() == 6);

    const auto with_head = [](const LayerDefinition& head) {
        return Network({3}, {Embedding{.vocabulary = 6, .features = 8}, head});
    };
    CHECK_THROWS_WITH(with_head(tied(Dense{.units = 7}, "embedding_0")), mentions("[7, 8]") && mentions("[6, 8]"));
    CHECK_THROWS_WITH(with_head(tied(Dense{.units = 6}, "tokens")), mentions("not an earlier layer"));
    CHECK_THROWS_WITH(with_head(frozen(tied(Dense{.units = 6}, "embedding_0"))), mentions("freeze both"));
}

TEST_CASE("Attention says what is wrong with its settings") {
    CHECK_THROWS_WITH(Network({4, 10}, {Attention{.heads = 3}}), mentions("10 features do not divide into 3 heads"));
    CHECK_THROWS_WITH(Network({4, 12}, {Attention{.heads = 3, .key_heads = 2}}), mentions("key_heads"));
    CHECK_THROWS_WITH(Network({4, 9}, {Attention{.heads = 3, .rotary = true}}), mentions("even head size"));
    CHECK_THROWS_WITH(Network({12}, {Attention{.heads = 3}}), mentions("[positions, features]"));
    CHECK_THROWS_WITH(Network({4}, {Dense{.units = 4}, Embedding{.vocabulary = 2, .features = 2}}),
                      mentions("whole numbers"));
}

}  // namespace lamina::test
