#include <lamina/lamina.h>

#include "support/catch.h"
#include "support/compare.h"
#include "support/device.h"

#include <cmath>

namespace lamina::test {
namespace {

using Values = std::vector<float>;

Network small_classifier(const Execution& where = execution()) {
    return {
        {6},
        {Dense{.units = 16, .bias = false}, BatchNorm{.activation = "relu"}, Dropout{.rate = 0.1}, Dense{.units = 2}},
        where};
}

/// The class is whether the first feature is positive.
Dataset signs(Index count, std::uint64_t seed = 1) {
    const Tensor features = Tensor::random({count, 6}, seed);
    std::vector<std::uint8_t> labels(count);
    for (Index i = 0; i < count; ++i) labels[i] = features.values<float>()[i * 6] > 0 ? 1 : 0;
    return Dataset(features, Tensor::from({count}, labels));
}

Network single_weight(float weight) {
    Network network({1}, {Dense{.units = 1, .bias = false}}, execution());
    network.set_weights({{"dense_0.weight", Tensor::from({1, 1}, Values{weight})}});
    return network;
}

double weight_of(const Network& network) { return network.get_weights().at(0).tensor.to_vector<double>().at(0); }

bool same_weights(const Network& a, const Network& b) {
    return std::ranges::equal(a.get_weights(), b.get_weights(), [](const NamedTensor& x, const NamedTensor& y) {
        return relative_error(x.tensor, y.tensor) == 0;
    });
}

const TrainingOptions classifying{
    .loss = CrossEntropy{}, .optimizer = Adam{.learning_rate = 0.02}, .batch_size = 32, .epochs = 6};

}  // namespace

TEST_CASE("A classifier learns in every precision", "[device]") {
    for (const Execution& execution : all_executions()) {
        INFO(describe(execution));
        Network network = small_classifier(execution);
        const History history = Trainer(network, classifying).fit(signs(500));
        CHECK(history.epochs.size() == 6);
        CHECK(history.epochs.back().training.samples == 500);
        CHECK(history.epochs.back().training.loss < history.epochs.front().training.loss);
        CHECK(evaluate(network, CrossEntropy{}, signs(300, 2)).accuracy > 0.9);
    }
}

TEST_CASE("A short last batch counts for its size", "[device]") {
    Network network = single_weight(0);
    const Dataset data(Tensor::zeros({3, 1}), Tensor::from({3}, Values{1, 1, 2}));
    const History history =
        Trainer(network,
                {.loss = MeanSquaredError{}, .optimizer = Sgd{}, .batch_size = 2, .epochs = 1, .shuffle = false})
            .fit(data);
    CHECK(history.epochs.at(0).training.loss == Approx(2));

    const Metrics metrics = evaluate(network, MeanSquaredError{}, data, 2);
    CHECK(metrics.loss == Approx(2));
    CHECK(metrics.r2 == Approx(1 - 2 / (2.0 / 9)));
}

TEST_CASE("The learning rate can change between replays", "[device]") {
    Network network = single_weight(1);
    ForwardPropagation forward(network);
    BackPropagation backward(network, forward, {.optimizer = Sgd{.learning_rate = 0.1}});
    const Tensor one = Tensor::from({1, 1}, Values{1});
    for (int step = 0; step < 2; ++step) {
        forward.propagate(one, Mode::Training);
        backward.propagate(one);
        backward.update();
        backward.set_learning_rate(0.01);
    }
    CHECK(weight_of(network) == Approx(0.89));
}

TEST_CASE("The trainer's captured step equals a loop of the user's own and the Eigen code", "[device]") {
    const Dataset data = signs(320);
    TrainingOptions options = classifying;
    options.epochs = 1;
    options.shuffle = false;

    Network trained = small_classifier();
    Trainer(trained, options).fit(data);

    Network looped = small_classifier();
    ForwardPropagation forward(looped);
    BackPropagation backward(looped, forward, {.loss = options.loss, .optimizer = options.optimizer});
    for (Index first = 0; first < data.size(); first += 32) {
        forward.propagate(data.inputs[0].values.slice(first, 32), Mode::Training);
        backward.compute_loss(data.targets.slice(first, 32));
        backward.propagate();
        backward.update();
    }
    CHECK(backward.step_count() == 10);
    CHECK(backward.metrics().samples == 320);
    CHECK(same_weights(looped, trained));

    Network uncaptured = small_classifier({.device = Device::Cpu, .kernels = Kernels::Reference});
    Trainer(uncaptured, options).fit(data);
    for (const auto& [name, weight] : trained.get_weights())
        CHECK(relative_error(weight, named(uncaptured.get_weights(), name)) < 1e-4);
}

TEST_CASE("Planning and tuning leave no trace in the network", "[device]") {
    const Execution tuned{.device = device()};
    Network network({6, 6, 2}, {Conv2d{.filters = 8, .kernel = 3}, BatchNorm{}, Flatten{}, Dense{.units = 2}}, tuned);
    const Network untouched = network.to(tuned);
    CHECK(!report_training(network, classifying).steps.empty());
    CHECK(same_weights(network, untouched));
}

TEST_CASE("A seed fixes the run", "[device]") {
    const auto train = [](Index seed) {
        Network network = small_classifier();
        TrainingOptions options = classifying;
        options.seed = seed;
        Trainer(network, options).fit(signs(100));
        return network;
    };
    CHECK(same_weights(train(1), train(1)));
    CHECK(!same_weights(train(1), train(2)));
}

TEST_CASE("Each shuffled epoch takes every sample once in its stored type and scale", "[device]") {
    std::vector<double> values(101);
    double mean_square = 0;
    for (size_t i = 0; i < values.size(); ++i) {
        values[i] = static_cast<double>(i);
        mean_square += values[i] * values[i] / 101;
    }
    for (const DataType type :
         {DataType::U8, DataType::I16, DataType::I64, DataType::F16, DataType::BF16, DataType::F64}) {
        INFO(to_string(type));
        Dataset data(Tensor::copy_of(Tensor::from({101, 1}, values), type), Tensor::zeros({101}, type));
        data.inputs[0].scale = 0.5;
        Network network = single_weight(2);
        const TrainingOptions options{
            .loss = MeanSquaredError{}, .optimizer = Sgd{.learning_rate = 0}, .batch_size = 8, .epochs = 2};
        for (const Progress& epoch : Trainer(network, options).fit(data).epochs)
            CHECK(epoch.training.loss == Approx(mean_square));
        CHECK(predict(network, data, 7).to_vector<double>() == values);
    }
}

TEST_CASE("Validation keeps the weights of the best epoch", "[device]") {
    // Training pulls the weight from 0 to 1 by halves, and validation wants 0.75.
    Network network = single_weight(0);
    const Tensor one = Tensor::from({1, 1}, Values{1});
    const History history =
        Trainer(network, {.loss = MeanSquaredError{}, .optimizer = Sgd{.learning_rate = 0.25}, .epochs = 5})
            .fit(Dataset(one, one), Dataset(one, Tensor::from({1}, Values{0.75})));
    CHECK(history.epochs.size() == 5);
    CHECK(history.kept_epoch == 2);
    CHECK(weight_of(network) == 0.75);
}

TEST_CASE("Callbacks see the split and can stop the run", "[device]") {
    Network network = small_classifier();
    TrainingOptions options = classifying;
    options.validation_split = 0.25;
    Trainer trainer(network, options);

    Index reports = 0;
    const History history =
        trainer.fit(signs(200), {.on_progress = [&](const Progress&) { ++reports; },
                                 .on_epoch =
                                     [&](const Progress& progress) {
                                         CHECK(progress.training.samples == 150);
                                         CHECK(progress.validation.value_or(Metrics{}).samples == 50);
                                         if (progress.epoch == 2) trainer.stop();
                                     }});
    CHECK(history.epochs.size() == 2);
    CHECK(reports >= 2);
}

TEST_CASE("Bad data and diverging runs are errors that name the cause", "[device]") {
    Network network = small_classifier();
    Trainer trainer(network, classifying);
    const Tensor features = Tensor::random({2, 6}, 1);
    const auto labels = [](double second) { return Tensor::from({2}, std::vector{0.0, second}); };

    CHECK_THROWS_WITH(trainer.fit(Dataset(features, labels(2))), mentions("sample 1 has the label 2"));
    CHECK_THROWS_WITH(trainer.fit(Dataset(features, labels(-1))), mentions("label -1"));
    CHECK_THROWS_WITH(trainer.fit(Dataset(features, labels(0.5))), mentions("label 0.5"));
    CHECK_THROWS_WITH(trainer.fit(Dataset(features, Tensor::zeros({2, 2}))), mentions("one-hot"));
    CHECK_THROWS_WITH(trainer.fit(Dataset(features)), mentions("no targets"));
    CHECK_THROWS_WITH(trainer.fit(Dataset(Tensor::zeros({2, 5}), labels(1))), mentions("samples shaped [6]"));
    CHECK_THROWS_WITH(trainer.fit(Dataset(Tensor::zeros({0, 6}), Tensor::zeros({0}))), mentions("no samples"));
    CHECK_THROWS_WITH(trainer.fit(Dataset(to_layout(features.reshaped({2, 1, 6}), Layout::ChannelsFirst), labels(1))),
                      mentions("to_layout"));
    features.values<float>()[7] = std::nanf("");
    CHECK_THROWS_WITH(trainer.fit(Dataset(features, labels(1))), mentions("sample 1 holds nan"));
    CHECK(same_weights(network, small_classifier()));

    Network diverging = single_weight(1);
    const Dataset large(Tensor::from({1, 1}, Values{1e4}), Tensor::zeros({1}));
    CHECK_THROWS_WITH(Trainer(diverging, {.loss = MeanSquaredError{}, .optimizer = Sgd{.learning_rate = 1}}).fit(large),
                      mentions("lower the learning rate"));
}

TEST_CASE("The phases of a step must come in order", "[device]") {
    Network network = small_classifier();
    const Dataset data = signs(4);
    ForwardPropagation forward(network);
    CHECK_THROWS_WITH(forward.output(), mentions("call propagate first"));
    CHECK_THROWS_WITH(forward.propagate(data.inputs[0].values, Mode::Training), mentions("needs a BackPropagation"));

    BackPropagation backward(network, forward, {.loss = CrossEntropy{}, .optimizer = Sgd{}});
    forward.propagate(data.inputs[0].values);
    CHECK_THROWS_WITH(backward.compute_loss(data.targets), mentions("Mode::Training"));
    forward.propagate(data.inputs[0].values, Mode::Training);
    CHECK_THROWS_WITH(backward.propagate(), mentions("after compute_loss"));
    backward.compute_loss(data.targets);
    CHECK_THROWS_WITH(backward.update(), mentions("after the backward pass"));
    backward.propagate();
    CHECK_THROWS_WITH(backward.propagate(), mentions("after compute_loss"));
}

TEST_CASE("Two workspaces take turns at training one network", "[device]") {
    Network network = single_weight(0);
    const Tensor one = Tensor::from({1, 1}, Values{1});
    ForwardPropagation first(network);
    ForwardPropagation second(network);
    BackPropagation first_backward(network, first, {.optimizer = Sgd{.learning_rate = 1}});
    BackPropagation second_backward(network, second, {.optimizer = Sgd{.learning_rate = 1}});
    for (int round = 0; round < 2; ++round) {
        first.propagate(one, Mode::Training);
        second.propagate(one, Mode::Training);
        first_backward.propagate(one);
        second_backward.propagate(Tensor::from({1, 1}, Values{10}));
        first_backward.update();
        second_backward.update();
    }
    CHECK(ForwardPropagation(network).predict(one).values<float>()[0] == -22);
}

TEST_CASE("Queued work keeps the inputs and weights that it was given", "[device]") {
    Network network({512}, std::vector<LayerDefinition>(8, Dense{.units = 512}), execution());
    const Tensor input = Tensor::random({256, 512}, 1);
    ForwardPropagation forward(network);
    const Tensor expected = Tensor::copy_of(forward.predict(input), DataType::F32);

    const Tensor resident = Tensor::copy_of(input, DataType::F32, device());
    const Tensor zeros = Tensor::zeros(input.shape, DataType::F32, device());
    for (int queued = 0; queued < 10; ++queued) forward.propagate(resident);
    copy(zeros, resident);
    network.initialize(1);
    CHECK(relative_error(forward.output(), expected) == 0);
}

TEST_CASE("Training works inside a parallel region of the user's own") {
    const auto train = [] {
        Network network({8, 8, 16}, {Conv2d{.filters = 32, .kernel = 3}, Flatten{}, Dense{.units = 2}},
                        {.device = Device::Cpu, .threads = 2});
        const Dataset data(Tensor::random({64, 8, 8, 16}, 1), Tensor::random({64, 2}, 2));
        return Trainer(network, {.loss = MeanSquaredError{}, .optimizer = Sgd{}, .epochs = 2})
            .fit(data)
            .epochs.back()
            .training.loss;
    };
    double inside = 0;
#pragma omp parallel num_threads(2) default(none) shared(inside, train)
#pragma omp single
    inside = train();
    CHECK(inside == Approx(train()));
}

TEST_CASE("A workspace serves any batch size in any order", "[device]") {
    const Network network = small_classifier();
    const Tensor inputs = Tensor::random({70, 6}, 1);
    const Tensor expected = predict(network, Dataset(inputs));
    ForwardPropagation forward(network);
    for (Index turn = 0; turn < 80; ++turn) {
        const Index count = 1 + turn * 37 % 70;
        CHECK(relative_error(forward.predict(inputs.slice(0, count)), expected.slice(0, count)) < 1e-5);
    }
}

TEST_CASE("The benchmark runs whole training steps", "[device]") {
    Network network = small_classifier();
    const Benchmark result = benchmark_training(network, classifying, true);
    CHECK(result.samples_per_second * result.step_milliseconds == Approx(32'000));
    CHECK(!same_weights(network, small_classifier()));
    CHECK(result.plan.steps.back().phase == Phase::Update);
}

}  // namespace lamina::test
