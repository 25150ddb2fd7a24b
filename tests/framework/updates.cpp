// Schedules, clipping and accumulation.

#include <lamina/framework/objective/optimizer.h>
#include <lamina/lamina.h>

#include "support/catch.h"
#include "support/compare.h"
#include "support/device.h"
#include "support/loop.h"

#include <nlohmann/json.hpp>

#include <cmath>

namespace lamina::test {
namespace {

using Type = RateSchedule::Type;

/// What each update subtracts from a weight whose gradient is 1.
Values rates_of(const RateSchedule& schedule, Index epochs, Index batches, const Execution& where) {
    Network network = linear({0}, where);
    Loop loop(network, {.optimizer = Sgd{.learning_rate = 1}, .schedule = schedule});
    Values rates;
    // A second run starts the schedule anew.
    for (int run = 0; run < 2; ++run) {
        rates.clear();
        loop.backward.begin_run(epochs, batches);
        for (Index step = 0; step < epochs * batches; ++step) {
            network.set_weights({{"dense_0.weight", row({0})}});
            loop.step(row({1}), row({1}));
            CHECK(rates.emplace_back(-weights_of(network)[0]) == loop.backward.learning_rate());
        }
    }
    return rates;
}

void check_rates(const RateSchedule& schedule, Index epochs, Index batches, const Values& expected) {
    Execution widest = execution();
    if (device() == Device::Cpu) widest.precision = Precision::Fp64;
    for (const Execution& where : {execution(), widest}) {
        const Values rates = rates_of(schedule, epochs, batches, where);
        REQUIRE(rates.size() == expected.size());
        for (size_t i = 0; i < rates.size(); ++i) CHECK(rates[i] == Approx(expected[i]).epsilon(1e-5));
    }
}

}  // namespace

TEST_CASE("Schedules give the rates of PyTorch's", "[device]") {
    check_rates({.warmup_epochs = 1.5}, 2, 2, {1. / 3, 2. / 3, 1, 1});
    check_rates({.type = Type::Step, .step_epochs = 1, .step_factor = 0.5}, 3, 3,
                {1, 1, 1, 0.5, 0.5, 0.5, 0.25, 0.25, 0.25});
    check_rates({.type = Type::Cosine, .warmup_epochs = 1, .final_factor = 0.1}, 3, 2,
                {0.5, 1, 1, 0.8681981, 0.55, 0.2318019});
    check_rates({.type = Type::OneCycle}, 2, 5,
                {0.04, 0.52, 1, 0.9504846, 0.8117457, 0.6112620, 0.3887420, 0.1882583, 0.04951937, 4e-6});
    check_rates({.type = Type::Cosine}, 1, 1, {1});

    Network network = linear({0});
    CHECK_THROWS_WITH(Loop(network, {.optimizer = Sgd{}, .schedule = {.type = Type::Cosine}}).step(row({1}), row({1})),
                      mentions("begin_run"));
}

TEST_CASE("Clipping limits the norm of all gradients together, or each value", "[device]") {
    const auto change = [](const Clipping& clipping, const Values& input) {
        // In fp16 the weights and the bias are in different groups.
        Network network({2}, {Dense{.units = 1}}, narrowest());
        network.set_weights({{"dense_0.weight", row({0, 0})}, {"dense_0.bias", Tensor::zeros({1})}});
        Loop loop(network, {.optimizer = Sgd{.learning_rate = 1},
                            .loss_scaling = LossScaling{.initial_scale = 8},
                            .clipping = clipping});
        loop.step(row(input), row({-1}));
        Values values = weights_of(network);
        values.push_back(network.get_weights().at(1).tensor.to_vector<double>().at(0));
        return row(values);
    };
    CHECK(near(change({.norm = 1.5}, {2, -2}), {1, -1, 0.5}));
    CHECK(near(change({.norm = 4}, {2, -2}), {2, -2, 1}));
    CHECK(near(change({.value = 1.5}, {2, -2}), {1.5, -1.5, 1}));
}

TEST_CASE("Accumulated batches train as one large batch does", "[device]") {
    const LossDefinition loss = GENERATE(LossDefinition(CrossEntropy{}), CrossEntropy{.class_weights = {{1, 5, 0.5}}},
                                         CrossEntropy{.reduction = Reduction::Sum});
    // The last update has a full batch and a short one.
    const Dataset data(Tensor::random({75, 4}, 1), Tensor::random({75}, 2, 0, 3, DataType::I64));
    const auto trained = [&](Index batch_size, Index accumulation) {
        Network network({4}, {Dense{.units = 8, .activation = "tanh"}, Dense{.units = 3}}, execution());
        Trainer(network, {.loss = loss,
                          .optimizer = Sgd{.learning_rate = 0.2, .momentum = 0.9},
                          .batch_size = batch_size,
                          .epochs = 3,
                          .schedule = {.type = Type::Cosine},
                          .clipping = {.norm = 0.3},
                          .accumulation = accumulation})
            .fit(data);
        return network.get_weights().at(0).tensor;
    };
    CHECK(relative_error(trained(8, 4), trained(32, 1)) < 1e-5);
    CHECK(relative_error(trained(8, 1), trained(32, 1)) > 1e-2);
}

TEST_CASE("Accumulation divides by all the target tokens, not by each batch's", "[device]") {
    // Class 0 is padding: the sequences have 1 and 9 targets.
    const Tensor inputs = Tensor::random({2, 9, 4}, 1);
    const Tensor targets = Tensor::from({2, 9}, Values{2, 0, 0, 0, 0, 0, 0, 0, 0, 1, 2, 1, 1, 2, 1, 2, 2, 1});
    const auto trained = [&](Index steps) {
        Network network({9, 4}, {Dense{.units = 3}}, execution());
        Loop loop(network, {.loss = CrossEntropy{.class_weights = {{0, 1, 1}}},
                            .optimizer = Sgd{.learning_rate = 1},
                            .accumulation = steps});
        for (Index step = 0; step < steps; ++step) {
            loop.forward.propagate(inputs.slice(step, 2 / steps), Mode::Training);
            loop.backward.compute_loss(targets.slice(step, 2 / steps));
            loop.backward.propagate();
            loop.backward.update();
        }
        CHECK(loop.backward.step_count() == 1);
        return network.get_weights().at(0).tensor;
    };
    CHECK(relative_error(trained(2), trained(1)) < 1e-6);
}

TEST_CASE("Accumulation leaves out a batch that overflowed", "[device]") {
    Network network = linear({0}, narrowest());
    Loop loop(
        network,
        {.optimizer = Sgd{.learning_rate = 1}, .loss_scaling = LossScaling{.initial_scale = 8}, .accumulation = 3});
    for (const double delta : {1., 1e38, 2.}) {
        CHECK(weights_of(network) == Values{0});
        loop.step(row({1}), row({delta}));
    }
    CHECK(weights_of(network) == Values{-3});
}

TEST_CASE("An optimizer says whether a weight's own gradient is enough") {
    const auto needs_others = [](Objective objective) {
        Network network = linear({0});
        objective.optimizer = Adam{};
        return Loop(network, objective).backward.optimizer()->needs_other_gradients();
    };
    CHECK(!needs_others({.schedule = {.type = Type::Cosine}, .clipping = {.value = 1}}));
    CHECK(needs_others({.clipping = {.norm = 1}}));
    CHECK(needs_others({.accumulation = 2}));
    CHECK(needs_others({.loss_scaling = LossScaling{}}));
}

TEST_CASE("Schedules, clipping and accumulation round-trip through JSON") {
    const auto read = [](const std::string& keys) {
        return TrainingOptions::from_JSON(
            TrainingOptions::from_JSON(Json::parse(R"({"loss": "mse", )" + keys + "}")).to_JSON());
    };
    CHECK(read(R"("schedule": "one_cycle")").schedule == RateSchedule{.type = Type::OneCycle});
    CHECK(read(R"("schedule": {"type": "step", "step_epochs": 3})").schedule.step_epochs == 3);
    CHECK(read(R"("clipping": {"norm": 2})").clipping == Clipping{.norm = 2});
    CHECK(read(R"("accumulation": 4)").accumulation == 4);
    CHECK_THROWS_WITH(read(R"("schedule": "cosin")"), mentions("'cosine'"));
    CHECK_THROWS_WITH(read(R"("schedule": {"type": "cosine", "step_epochs": 3})"), mentions("schedule.step_epochs"));
}

}  // namespace lamina::test
