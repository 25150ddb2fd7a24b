// What an objective can ask for beyond one loss and an optimizer.

#include <lamina/lamina.h>

#include "support/catch.h"
#include "support/compare.h"
#include "support/device.h"
#include "support/loop.h"

#include <nlohmann/json.hpp>

#include <cmath>

namespace lamina::test {
namespace {

Graph three_heads() {
    Graph graph;
    graph.input("x", {4});
    const auto trunk = graph.add(Dense{.units = 16, .activation = "tanh"}, {}, "trunk");
    graph.set_outputs({graph.add(Dense{.units = 2, .activation = "tanh"}, trunk, "spare"),
                       graph.add(Dense{.units = 1}, trunk, "size"), graph.add(Dense{.units = 2}, trunk, "kind")});
    return graph;
}

/// The kind is the sign of the first feature, and the size is the second.
Dataset kinds_and_sizes(Index count) {
    Dataset data(Tensor::random({count, 4}, 1));
    const Values features = data.inputs[0].values.to_vector<double>();
    std::vector<std::int32_t> kinds;
    Values sizes;
    for (Index i = 0; i < count; ++i) {
        kinds.push_back(features[4 * i] > 0 ? 1 : 0);
        sizes.push_back(features[4 * i + 1]);
    }
    data.output_targets = {{"kind", Tensor::from({count}, kinds)}, {"size", Tensor::from({count}, sizes)}};
    return data;
}

Losses two_losses() { return {{"kind", CrossEntropy{}}, {"size", MeanSquaredError{}, 0.5}}; }

}  // namespace

TEST_CASE("Regularization adds to the gradient and reports both penalties", "[device]") {
    Network network = linear({2, 0, -1});
    Loop loop(network,
              {.optimizer = Sgd{.learning_rate = 1}, .regularization = {.l1 = 0.25, .l2 = 0.5, .batch_divisor = 4}});
    loop.step(row({1, 1, 1}), row({2}));
    CHECK(weights_of(network) == Values{2 - 0.5 - 0.25 - 1, -0.5, -1 - 0.5 + 0.25 + 0.5});
    CHECK(loop.backward.metrics().l1_penalty == 0.25 * 3);
    CHECK(loop.backward.metrics().l2_penalty == 0.25 * 5);
}

TEST_CASE("A retained gradient joins the next one", "[device]") {
    Network network = linear({0});
    Loop loop(network, {.optimizer = Sgd{.learning_rate = 1}, .gradient_retention = 0.5});
    for (int step = 0; step < 3; ++step) loop.step(row({1}), row({1}));
    CHECK(weights_of(network) == Values{-1 - 1.5 - 1.75});
    CHECK(!loop.backward.metrics().l2_penalty);
}

TEST_CASE("Losses can be read and weighted by sample", "[device]") {
    const Reduction reduction = GENERATE(Reduction::Mean, Reduction::Sum);
    const double share = reduction == Reduction::Mean ? 0.5 : 1;
    Network network({2}, {Activation{"identity"}}, execution());
    Loop loop(network, {.loss = MeanSquaredError{reduction}, .input_deltas = true, .by_sample = true});
    const auto compute = [&] {
        loop.forward.propagate(Tensor::from({3, 2}, Values{1, 2, 3, 4, 5, 6}), Mode::Training);
        CHECK_THROWS_WITH(loop.backward.sample_losses(), mentions("compute_loss"));
        loop.backward.compute_loss(Tensor::from({3, 2}, Values(6, 1)));
    };

    compute();
    CHECK(loop.backward.metrics().loss == Approx(reduction == Reduction::Mean ? 55.0 / 6 : 55));
    CHECK(loop.backward.sample_losses() == Values{share, 13 * share, 41 * share});
    CHECK_THROWS_WITH(loop.backward.propagate(), mentions("weights"));
    CHECK_THROWS_WITH(loop.backward.propagate(row({1, 2})), mentions("each sample"));
    loop.backward.propagate(row({2, 0, -1}));
    CHECK(near(loop.backward.input_delta(), {0, 4 * share, 0, 0, -8 * share, -10 * share}));
    CHECK(near(loop.backward.loss_terms(), {0, 1, 4, 9, 16, 25}));

    compute();
    loop.backward.propagate(row({1, 1, 1, 0, 0, 2}));
    CHECK(near(loop.backward.input_delta(), {0, 2, 4, 0, 0, 20}));
}

TEST_CASE("Binary cross-entropy has an accuracy and takes any logit", "[device]") {
    const Network network({1}, {Activation{"identity"}}, execution());
    Dataset data(Tensor::from({4}, Values{1e4, -1e4, 1e4, 0}), Tensor::from({4}, Values{1, 0, 0, 0}));
    const Metrics metrics = evaluate(network, BinaryCrossEntropy{}, data, 3);
    CHECK(metrics.loss == Approx((1e4 + std::log(2)) / 4).epsilon(1e-6));
    CHECK(metrics.accuracy == 0.75);
    CHECK(!metrics.r2);

    data.targets.values<double>()[2] = 2;
    CHECK_THROWS_WITH(evaluate(network, BinaryCrossEntropy{}, data), mentions("sample 2") && mentions("0 to 1"));
}

TEST_CASE("A step that overflows is skipped whole and the loss scale recovers", "[device]") {
    // The largest power of two that the deltas' type holds.
    const double top = device() == Device::Cuda ? 0x1p15 : 0x1p127;
    const Tensor delta = row({top / 256});

    Network network = linear({1}, narrowest());
    Loop loop(network, {.optimizer = Sgd{.learning_rate = 1, .momentum = 0.5, .weight_decay = 0.25},
                        .input_deltas = true,
                        .loss_scaling = LossScaling{.initial_scale = 1024, .growth_interval = 2}});
    for (const double scale : {512, 256}) {
        loop.step(row({1}), delta);
        CHECK(loop.backward.loss_scale() == scale);
        CHECK(loop.backward.step_count() == 0);
        CHECK(weights_of(network) == Values{1});
    }

    loop.step(row({0x1p-10}), row({4}));
    CHECK(weights_of(network) == Values{1 - 0x1p-8 - 0.25});
    CHECK(loop.backward.loss_scale() == 256);

    // The scale grows here, and what is read still has the old one removed.
    loop.step(row({0.5}), row({2}));
    CHECK(loop.backward.loss_scale() == 512);
    CHECK(loop.backward.step_count() == 2);
    CHECK(near(loop.backward.get_gradients().at(0).tensor, {1}));
    CHECK(near(loop.backward.input_delta(), {2 * (0.75 - 0x1p-8)}));
}

TEST_CASE("Fp16 scales its loss by default and so keeps tiny gradients", "[device][gpu]") {
    Network network = linear({1}, narrowest());
    Loop loop(network, {.loss = {{"dense_0", MeanSquaredError{}, 0x1p-30}}, .optimizer = Sgd{}});
    CHECK(loop.backward.loss_scale() == 65536);
    loop.forward.propagate(row({1}), Mode::Training);
    loop.backward.compute_loss(row({0}));
    loop.backward.propagate();
    CHECK(near(loop.backward.get_gradients().at(0).tensor, {0x1p-29}));
}

TEST_CASE("Scaling by a power of two leaves training as it was", "[device]") {
    const auto trained = [](std::optional<LossScaling> scaling) {
        Network network(three_heads(), execution());
        Trainer(network, {.loss = two_losses(), .optimizer = Adam{}, .epochs = 2, .loss_scaling = scaling})
            .fit(kinds_and_sizes(70));
        return network.get_weights().at(0).tensor;
    };
    CHECK(relative_error(trained(LossScaling{.growth_interval = 2}), trained({})) < 1e-6);
}

TEST_CASE("Several outputs learn from their weighted losses", "[device]") {
    const Dataset data = kinds_and_sizes(300);
    for (const Execution& where : {execution(), narrowest()}) {
        INFO(describe(where));
        Network network(three_heads(), where);
        const NamedTensors before = network.get_weights();
        Trainer(network, {.loss = two_losses(), .optimizer = Adam{.learning_rate = 0.02}, .validation_split = 0.1})
            .fit(data);
        CHECK(relative_error(named(network.get_weights(), "spare.weight"), named(before, "spare.weight")) == 0);

        const Metrics metrics = evaluate(network, two_losses(), data);
        REQUIRE(metrics.outputs.size() == 2);
        CHECK(metrics.outputs[0].name == "kind");
        CHECK(metrics.outputs[0].accuracy > 0.95);
        CHECK(metrics.outputs[1].r2 > 0.95);
        CHECK(metrics.loss == Approx(metrics.outputs[0].loss + 0.5 * metrics.outputs[1].loss));
        CHECK(relative_error(named(predict_all(network, data), "size"), predict(network, data, 256, 1)) == 0);
    }
}

TEST_CASE("Layers that lead to no loss neither decay nor pay a penalty", "[device]") {
    const Dataset data = kinds_and_sizes(9);
    for (const Execution& where : {execution(), narrowest()}) {
        Network network(three_heads(), where);
        const NamedTensors before = network.get_weights();
        Loop loop(network, {.loss = {{"kind", CrossEntropy{}}},
                            .optimizer = AdamW{.weight_decay = 0.5},
                            .regularization = {.l1 = 1},
                            .loss_scaling = LossScaling{.initial_scale = 1}});
        loop.forward.propagate(data.inputs[0].values, Mode::Training);
        loop.backward.compute_loss(named(data.output_targets, "kind"));
        loop.backward.propagate();
        loop.backward.update();

        double penalty = 0;
        for (const auto& [name, weights] : network.get_weights()) {
            INFO(name << " on " << describe(where));
            const bool learns = !name.starts_with("spare") && !name.starts_with("size");
            CHECK((relative_error(weights, named(before, name)) > 0) == learns);
            for (const double weight : named(before, name).to_vector<double>())
                penalty += learns ? std::abs(weight) : 0;
        }
        CHECK(loop.backward.metrics().l1_penalty.value_or(0) == Approx(penalty));
    }
}

TEST_CASE("The gradient of several losses is the weighted sum of theirs", "[device]") {
    const Dataset data = kinds_and_sizes(9);
    Network network(three_heads(), execution());
    const auto gradient = [&](const Losses& losses) {
        std::vector<TensorView> targets;
        for (const OutputLoss& loss : losses) targets.push_back(named(data.output_targets, loss.output));
        Loop loop(network, {.loss = losses});
        loop.forward.propagate(data.inputs[0].values, Mode::Training);
        loop.backward.compute_loss(targets);
        loop.backward.propagate();
        return named(loop.backward.get_gradients(), "trunk.weight");
    };
    Values expected = gradient({{"kind", CrossEntropy{}}}).to_vector<double>();
    const Values of_size = gradient({{"size", MeanSquaredError{}}}).to_vector<double>();
    for (size_t i = 0; i < expected.size(); ++i) expected[i] += 0.5 * of_size[i];
    CHECK(near(gradient(two_losses()), expected));
}

TEST_CASE("Faults in an objective are named") {
    Network network(three_heads(), execution());
    Dataset data = kinds_and_sizes(4);
    CHECK_THROWS_WITH(evaluate(network, Huber{}, data), mentions("one output") && mentions("spare"));
    CHECK_THROWS_WITH(evaluate(network, {{"kinds", Huber{}}}, data), mentions("'kinds'") && mentions("'kind'"));
    CHECK_THROWS_WITH(evaluate(network, {{"size", Huber{}}, {"size", Huber{}}}, data), mentions("two losses"));
    CHECK_THROWS_WITH(evaluate(network, {{"size", Huber{}, -1}}, data), mentions("size.weight"));
    CHECK_THROWS_WITH(evaluate(network, {{"kind", CrossEntropy{{1, 2, 3}}}}, data), mentions("3 class weights"));
    CHECK_THROWS_WITH(Loop(network, {.regularization = {.l2 = -1}}), mentions("l2"));
    CHECK_THROWS_WITH(Loop(network, {.by_sample = true}), mentions("needs a loss"));
    data.output_targets.pop_back();
    CHECK_THROWS_WITH(evaluate(network, two_losses(), data), mentions("size: there are no targets"));
}

TEST_CASE("The training block round-trips with all its options") {
    const Json json = Json::parse(R"({
        "loss": {"kind": "cross_entropy", "size": {"type": "huber", "delta": 2, "weight": 0.5}},
        "optimizer": "rmsprop", "regularization": {"l1": 0.1}, "gradient_retention": 0.5,
        "loss_scaling": {"growth_interval": 7}})");
    const TrainingOptions options = TrainingOptions::from_JSON(TrainingOptions::from_JSON(json).to_JSON());
    CHECK(options.loss.at(1).weight == 0.5);
    CHECK(options.loss.at(1).loss.to_JSON().at("delta") == 2);
    CHECK(options.regularization.l1 == 0.1);
    CHECK(options.gradient_retention == 0.5);
    CHECK(options.loss_scaling.value_or(LossScaling{}).growth_interval == 7);
    CHECK_THROWS_WITH(TrainingOptions::from_JSON(Json::parse(R"({"loss": "mse", "regularization": {"l3": 1}})")),
                      mentions("training.regularization.l3"));
}

TEST_CASE("Frozen layers keep their bits and need no backward pass", "[device]") {
    const TrainingOptions options{.loss = MeanSquaredError{},
                                  .optimizer = AdamW{.learning_rate = 0.1, .weight_decay = 0.5},
                                  .epochs = 1,
                                  .regularization = {.l2 = 0.1}};
    const Dataset data(Tensor::random({64, 8}, 1), Tensor::random({64, 8}, 2));
    for (const Execution& where : {execution(), narrowest()}) {
        const Network thawed({8}, {Dense{.units = 8}, BatchNorm{}, Dense{.units = 8}, BatchNorm{}}, where);
        Network network = thawed.with_frozen({"dense_0", "batch_norm_1", "batch_norm_3"});
        CHECK(network.trainable_count() == 72);
        CHECK(Network::from_JSON(network.to_JSON(), where).trainable_count() == 72);

        Trainer(network, options).fit(data);
        for (const auto& [name, weight] : network.get_weights()) {
            INFO(name << " on " << describe(where));
            CHECK((relative_error(weight, named(thawed.get_weights(), name)) > 0) == name.starts_with("dense_2"));
        }
        for (const PlanReport::Step& step : report_training(network, options).steps)
            if (step.phase == Phase::Backward)
                for (const std::string& layer : step.layers) CHECK((layer != "dense_0" && layer != "batch_norm_1"));

        Network all = network.with_frozen({"dense_0", "batch_norm_1", "dense_2", "batch_norm_3"});
        CHECK_THROWS_WITH(Trainer(all, options), mentions("frozen"));
    }
}

}  // namespace lamina::test
