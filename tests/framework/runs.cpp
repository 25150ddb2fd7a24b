// Splits, early stopping, resuming and failing.

#include <lamina/framework/core/fail.h>
#include <lamina/framework/data/split.h>
#include <lamina/framework/training/scores.h>

#include "support/catch.h"
#include "support/loop.h"

#include <cmath>
#include <map>

namespace lamina::test {
namespace {

std::vector<Index> class_counts(const Samples& samples, const Splitter& splitter) {
    std::vector<Index> counts(std::ranges::max(splitter.classes) + 1);
    for (const std::int32_t sample : samples) ++counts[splitter.classes[sample]];
    return counts;
}

Samples merged(const Samples& a, const Samples& b) {
    Samples all;
    std::ranges::merge(a, b, std::back_inserter(all));
    return all;
}

bool same_bits(const Network& a, const Network& b) {
    return std::ranges::equal(a.get_weights(), b.get_weights(), [](const NamedTensor& x, const NamedTensor& y) {
        return x.tensor.to_vector<double>() == y.tensor.to_vector<double>();
    });
}

}  // namespace

TEST_CASE("Splits keep the mix of classes") {
    Splitter splitter{.seed = GENERATE(0U, 1U), .classes = std::vector(80, 0)};
    splitter.classes.resize(100, 1);
    splitter.classes.push_back(2);

    const Split split = splitter.hold_out(in_order(101), 0.25);
    CHECK(class_counts(split.validation, splitter) == std::vector<Index>{20, 5, 0});
    CHECK(merged(split.training, split.validation) == in_order(101));
    CHECK(class_counts(splitter.hold_out(in_order(101), 0.99).training, splitter) == std::vector<Index>{1, 1, 1});

    Samples held_out;
    for (Index fold = 0; fold < 5; ++fold) {
        const Split part = splitter.fold(in_order(100), fold, 5);
        CHECK(class_counts(part.validation, splitter) == std::vector<Index>{16, 4, 0});
        CHECK(merged(part.training, part.validation) == in_order(100));
        held_out = merged(held_out, part.validation);
    }
    CHECK(held_out == in_order(100));
    CHECK(Splitter{.classes = {0, 1}}.hold_out({0, 1}, 0.1).validation.size() == 1);
    CHECK_THROWS_WITH(splitter.fold(in_order(3), 0, 4), mentions("3 samples"));
}

TEST_CASE("In time order, validation follows training after a gap") {
    const Splitter splitter{.in_time_order = true, .overlap = 1};
    CHECK(splitter.hold_out(in_order(8), 0.25).training == in_order(5));
    CHECK(splitter.hold_out(in_order(8), 0.25).validation == Samples{6, 7});
    CHECK(splitter.fold(in_order(9), 0, 2).training == in_order(2));
    CHECK(splitter.fold(in_order(9), 0, 2).validation == Samples{3, 4, 5});
    CHECK(splitter.fold(in_order(9), 1, 2).validation == Samples{6, 7, 8});
    CHECK_THROWS_WITH(splitter.hold_out(in_order(2), 0.5), mentions("too few"));
}

TEST_CASE("Shuffling gives every order equally often") {
    std::map<Samples, int> counts;
    for (std::uint64_t seed = 0; seed < 24'000; ++seed) {
        Samples order = in_order(4);
        shuffle(order, seed);
        ++counts[order];
    }
    CHECK(counts.size() == 24);
    for (const auto& [order, count] : counts) CHECK(std::abs(count - 1000) < 130);
}

TEST_CASE("The trainer's own split is stratified") {
    // A network that always answers 0 is right as often as that class occurs.
    Network network = linear({0});
    std::vector<int> labels(50);
    std::fill_n(labels.begin(), 10, 1);
    const TrainingOptions options{.loss = BinaryCrossEntropy{},
                                  .optimizer = Sgd{},
                                  .epochs = 1,
                                  .validation_split = 0.2,
                                  .seed = GENERATE(0, 1, 2)};
    const History history = Trainer(network, options).fit(Dataset(Tensor::zeros({50, 1}), Tensor::from({50}, labels)));
    CHECK(history.epochs.at(0).validation.value_or(Metrics{}).accuracy == 0.8);
}

TEST_CASE("Early stopping keeps the best weights", "[device]") {
    // Training pulls the weight from 0 to 1 by halves, and validation wants 0.75.
    Network network = linear({0});
    const History history =
        Trainer(network,
                {.loss = MeanSquaredError{}, .optimizer = Sgd{.learning_rate = 0.25}, .epochs = 20, .patience = 3})
            .fit(Dataset(row({1}), row({1})), Dataset(row({1}), row({0.75})));
    CHECK(history.epochs.size() == 5);
    CHECK(history.end == History::End::OutOfPatience);
    CHECK(weights_of(network) == Values{0.75});
}

TEST_CASE("A run goes on from any of its states to the same bits", "[device]") {
    // A GPU trains the plain network for many steps in one launch.
    const bool is_plain = GENERATE(true, false);
    Dataset data(Tensor::random({60, 4, 4, 1}, 1, 0, 255, DataType::U8), Tensor::random({60}, 2, 0, 3, DataType::I64));
    data.inputs[0].scale = 0.01;
    if (!is_plain) data.inputs[0].pictures = PictureTransform{.flip = true, .crop = 0.3};
    const TrainingOptions options{.loss = CrossEntropy{},
                                  .optimizer = Adam{.learning_rate = 0.02},
                                  .batch_size = 16,
                                  .epochs = 3,
                                  .validation_split = 0.15,
                                  .schedule = {.type = RateSchedule::Type::OneCycle},
                                  .accumulation = is_plain ? 1 : 3};
    Execution where = is_plain ? Execution{.device = device()} : narrowest();
    where.deterministic = true;
    const auto make = [&]() -> Network {
        if (is_plain) return {{16}, {Dense{.units = 16, .activation = "relu"}, Dense{.units = 3}}, where};
        return {{4, 4, 1},
                {Flatten{}, Dense{.units = 16}, BatchNorm{.activation = "relu"}, Dropout{}, Dense{.units = 3}},
                where};
    };

    Network whole = make();
    const History expected = Trainer(whole, options).fit(data);
    std::vector<RunState> states;
    Network watched = make();
    Trainer(watched, options)
        .fit(data, {.on_state = [&](const RunState& state) { states.push_back(state); }, .seconds_between_states = 0});
    CHECK(states.size() == 12);

    for (const RunState& state : states) {
        Network resumed = make();
        Trainer trainer(resumed, options);
        trainer.resume_from(state);
        const History history = trainer.fit(data);
        CHECK(same_bits(resumed, whole));
        CHECK(history.kept_epoch == expected.kept_epoch);
        const auto loss = [](const Progress& epoch) { return epoch.training.loss; };
        CHECK(std::ranges::equal(history.epochs, expected.epochs, {}, loss, loss));
    }

    Network other = linear({0});
    Trainer trainer(other, {.loss = MeanSquaredError{}, .optimizer = Sgd{}});
    trainer.resume_from(states.front());
    CHECK_THROWS_WITH(trainer.fit(Dataset(row({1}), row({1}))), mentions("another network"));
}

TEST_CASE("A run that diverges names the step and the layer", "[device]") {
    const auto fit = [](double first, double second, double rate, const Values& inputs,
                        const Values& validation = {1}) {
        const Dense scale{.units = 1, .bias = false};
        Network network({1}, {scale, scale, Dense{.units = 1, .bias = false, .activation = "tanh"}}, execution());
        network.set_weights(
            {{"dense_0.weight", row({first})}, {"dense_1.weight", row({second})}, {"dense_2.weight", row({0})}});
        const auto column = [](const Values& values) { return Tensor::from({std::ssize(values), 1}, values); };
        const auto labelled = [&](const Values& values) {
            return Dataset(column(values), column(Values(values.size(), 1)));
        };
        Trainer(
            network,
            {.loss = MeanSquaredError{}, .optimizer = Sgd{.learning_rate = rate}, .batch_size = 1, .shuffle = false})
            .fit(labelled(inputs), labelled(validation));
    };
    Values inputs(500, 0);
    inputs[336] = 1e30;
    CHECK_THROWS_WITH(fit(1, 1e10, 0, inputs),
                      mentions("at step 337, in epoch 1, the loss") && mentions("layer 'dense_1'"));
    CHECK_THROWS_WITH(fit(1e10, 1, 0, inputs), mentions("layer 'dense_0'"));
    CHECK_THROWS_WITH(fit(1, 1, 1e10, inputs), mentions("at step 337, in epoch 1, the weight of layer 'dense_2'"));
    CHECK_THROWS_WITH(fit(1, 1e10, 0, {1}, inputs), mentions("validation loss") && mentions("layer 'dense_1'"));
    CHECK_THROWS_WITH(fit(1, std::nan(""), 0, inputs),
                      mentions("before the first step, the weight of layer 'dense_1'"));

    // Each step doubles the weight, whose square overflows at 2^64.
    Network network = linear({1});
    Trainer trainer(
        network, {.loss = MeanSquaredError{}, .optimizer = Sgd{.learning_rate = 1.5}, .batch_size = 1, .epochs = 100});
    CHECK_THROWS_WITH(trainer.fit(Dataset(Tensor::from({3, 1}, Values{1, 1, 1}), Tensor::zeros({3}))),
                      mentions("at step 65, in epoch 22") && mentions("overflowing"));
}

TEST_CASE("A frozen constant may be a mask of minus infinity") {
    const auto fit = [](const LayerDefinition& mask) {
        Graph graph;
        const auto x = graph.input("x", {1});
        const auto scores = graph.add(Dense{.units = 1, .bias = false}, {x}, "scores");
        graph.add(Add{.activation = "relu"}, {scores, graph.add(mask, {x}, "mask")});
        Network network(graph, execution());
        network.set_weights({{"scores.weight", row({1})}, {"mask.weight", Tensor::from({1}, Values{-HUGE_VAL})}});
        Trainer(network, {.loss = MeanSquaredError{}, .optimizer = Sgd{}}).fit(Dataset(row({1}), row({0})));
    };
    CHECK_NOTHROW(fit(frozen(Constant{.shape = 1})));
    CHECK_THROWS_WITH(fit(Constant{.shape = 1}), mentions("the weight of layer 'mask'"));
    CHECK_THROWS_WITH(fit(frozen(Scale{})), mentions("the weight of layer 'mask'"));
}

TEST_CASE("A lack of memory keeps its type through the places that name it") {
    try {
        within("here", [] { std::ignore = Tensor::uninitialized({1 << 30, 1 << 14}); });
        FAIL("64 TiB were allocated");
    } catch (const TooLarge& error) {
        CHECK(error.cause().starts_with("here: out of memory"));
        CHECK(error.cause().ends_with("are free"));
        CHECK(error.remedy() == "try a smaller batch or network");
    }
}

TEST_CASE("Running out of memory names a batch size that fits", "[device]") {
    // Each layer keeps 4 GiB of this batch for the backward pass, which is 2 TiB in all.
    constexpr Index batch_size = 1 << 16;
    std::vector<LayerDefinition> layers{Conv2d{.filters = 4, .kernel = 1, .padding = 31}};
    layers.resize(512, Dense{.units = 4});
    layers.insert(layers.end(), {GlobalPool{}, Dense{.units = 1}});
    Network network({2, 2, 1}, layers, {.device = device(), .tune = false});
    const Dataset data(Tensor::zeros({batch_size, 2, 2, 1}), Tensor::zeros({batch_size}));

    std::string message;
    try {
        Trainer(network, {.loss = MeanSquaredError{}, .optimizer = Sgd{}, .batch_size = batch_size}).fit(data);
    } catch (const Error& error) {
        message = error.what();
    }
    REQUIRE_THAT(message,
                 mentions("batches of 65536: out of") && mentions("MiB more are needed") && mentions("would fit"));
    const Index advised = std::stoll(message.substr(message.find("size of ") + 8));
    const PlanReport plan =
        report_training(network, {.loss = MeanSquaredError{}, .optimizer = Sgd{}, .batch_size = advised});
    CHECK_NOTHROW(Tensor::uninitialized({plan.arena_bytes}, DataType::U8, device()));
}

TEST_CASE("Class scores are those worked out by hand") {
    ClassTally tally({"a", "b", "c", "absent"}, 6);
    const std::vector<std::pair<Index, Values>> rows{{0, {0.7, 0.2, 0.1}}, {0, {0.4, 0.5, 0.1}},
                                                     {0, {0.6, 0.1, 0.3}}, {1, {0.1, 0.8, 0.1}},
                                                     {1, {0.4, 0.5, 0.1}}, {2, {0.65, 0.15, 0.2}}};
    for (Index sample = 0; auto [actual, logits] : rows) {
        for (double& logit : logits) logit = std::log(logit) + 1000;
        logits.push_back(0);
        tally.add(sample++, 0, logits, actual);
    }
    const ClassScores scores = tally.scores();
    CHECK(scores.accuracy == Approx(4. / 6));
    CHECK((scores.count(0, 1) == 1 && scores.count(1, 0) == 0 && scores.count(2, 0) == 1));
    CHECK(scores.classes[1].precision == Approx(2. / 3));
    CHECK(scores.classes[1].recall == 1);
    CHECK(scores.classes[1].f1 == Approx(0.8));
    CHECK(scores.classes[2].precision == 0);
    CHECK(scores.classes[0].roc_auc == Approx(6.5 / 9));
    CHECK(scores.classes[1].roc_auc == Approx(7.5 / 8));
    CHECK(!scores.classes[3].roc_auc);
    CHECK(scores.macro.f1 == Approx((2. / 3 + 0.8) / 3));
    REQUIRE(scores.worst.size() == 2);
    CHECK(scores.worst[0].sample == 5);
    CHECK(scores.worst[0].confidence == Approx(0.65));
}

TEST_CASE("ROC AUC ranks scores whose probabilities round to 1") {
    ClassTally tally({"no", "yes"}, 2);
    tally.add(0, 0, Values{0, 50}, 0);
    tally.add(1, 0, Values{0, 60}, 1);
    CHECK(tally.scores().macro.roc_auc == 1);
}

TEST_CASE("Value scores are in each column's units") {
    ValueTally tally({{"price", 100, 10}, {"constant"}}, 3);
    tally.add(0, Values{1, 5}, Values{1, 5});
    tally.add(1, Values{1, 5}, Values{2, 5});
    tally.add(2, Values{4, 5}, Values{6, 5});
    const ValueScores scores = tally.scores();
    CHECK(scores.columns[0].mae == Approx(10));
    CHECK(scores.columns[0].rmse == Approx(10 * std::sqrt(5. / 3)));
    CHECK(scores.columns[0].r2 == Approx(1 - 5. / 14));
    CHECK(scores.columns[1].r2 == 1);
    CHECK((scores.worst[0].sample == 2 && scores.worst[0].actual == 160 && scores.worst[0].predicted == 140));
}

}  // namespace lamina::test
