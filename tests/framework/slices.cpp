// Training on the CPU in slices of the batch, against the operators' own code on the whole of it.

#include <lamina/lamina.h>

#include "support/catch.h"
#include "support/compare.h"

#include <algorithm>

namespace lamina::test {
namespace {

bool is_sliced(Network& network, const TrainingOptions& options) {
    return std::ranges::any_of(report_training(network, options).steps,
                               [](const PlanReport::Step& step) { return step.kernel.ends_with(" slices"); });
}

/// The weights after two epochs whose last batches are short, and the last epoch's metrics.
NamedTensors trained(Network network, TrainingOptions options) {
    const Index samples = options.batch_size * 5 / 2;
    const Dataset data(Tensor::random(network.graph().inputs()[0].shape.batched(samples), 1),
                       Tensor::random({samples}, 2, 0, 3, DataType::I64));
    options.epochs = 2;
    const Metrics metrics = Trainer(network, options).fit(data).epochs.back().training;
    NamedTensors results = network.get_weights();
    results.push_back({"metrics", Tensor::from({3}, std::vector{metrics.loss, metrics.accuracy.value_or(-1),
                                                                static_cast<double>(metrics.samples) / 1e4})});
    return results;
}

void check_slices(const Graph& graph, const TrainingOptions& options) {
    const NamedTensors expected = trained(Network(graph, {.kernels = Kernels::Reference}), options);
    for (const int threads : {2, 3}) {
        const Execution execution{.device = Device::Cpu, .threads = threads, .poison = true};
        Network network(graph, execution);
        REQUIRE(is_sliced(network, options));
        const NamedTensors again = trained(Network(graph, execution), options);
        for (const auto& [name, values] : trained(Network(graph, execution), options)) {
            INFO(name << " on " << threads << " threads");
            CHECK(relative_error(values, named(expected, name)) <= tolerance(Precision::Fp32));
            CHECK(relative_error(values, named(again, name)) == 0);
        }
    }
}

const Sgd sgd{.learning_rate = 0.3, .momentum = 0.5};

}  // namespace

TEST_CASE("Slices train like the whole batch") {
    const Dense hidden{.units = 70, .activation = "tanh"};
    TrainingOptions options{.loss = CrossEntropy{}, .optimizer = sgd, .batch_size = 301};
    SECTION("with dropout") { check_slices({{20}, {hidden, Dropout{}, hidden, Dense{.units = 3}}}, options); }
    SECTION("with clipping and penalties") {
        options.clipping.norm = 0.02;
        options.regularization.l2 = 0.01;
        check_slices({{20}, {hidden, hidden, Dense{.units = 3}}}, options);
    }
    SECTION("several to a thread") {
        options.batch_size = 130;
        check_slices({{16, 16, 2},
                      {Conv2d{.filters = 16, .kernel = 3, .padding = 1, .activation = "tanh"}, Dropout{}, GlobalPool{},
                       Dense{.units = 3}}},
                     options);
    }
}

TEST_CASE("A batch whose samples depend on each other stays whole") {
    const Dense hidden{.units = 70};
    const Execution execution{.device = Device::Cpu, .threads = 2};
    Network normalized({20}, {hidden, BatchNorm{}, hidden, Dense{.units = 3}}, execution);
    CHECK_FALSE(is_sliced(normalized, {.loss = CrossEntropy{}, .optimizer = sgd, .batch_size = 301}));
    Network plain({20}, {hidden, hidden, Dense{.units = 3}}, execution);
    CHECK_FALSE(
        is_sliced(plain, {.loss = CrossEntropy{.class_weights = {1, 2, 3}}, .optimizer = sgd, .batch_size = 301}));
}

}  // namespace lamina::test
