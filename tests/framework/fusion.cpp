// What the plan does across kernels: merging steps, and letting them overlap.

#include <lamina/framework/schedule/ordering.h>
#include <lamina/lamina.h>

#include "support/catch.h"
#include "support/compare.h"
#include "support/device.h"

#include <algorithm>

namespace lamina::test {
namespace {

Graph residual_network(const Shape& image, Index width, const std::string& activation) {
    Graph graph;
    std::string x = graph.input("x", image);
    for (const Index stride : {1, 2}) {
        graph.add(Conv2d{.filters = width, .kernel = 1, .bias = false}, {x});
        graph.add(BatchNorm{.activation = activation});
        graph.add(Conv2d{.filters = width, .kernel = 3, .stride = stride, .padding = 1, .bias = false});
        const std::string branch = graph.add(BatchNorm{});
        graph.add(Conv2d{.filters = width, .kernel = 1, .stride = stride, .bias = false}, {x});
        const std::string shortcut = graph.add(BatchNorm{});
        x = graph.add(Add{.activation = activation}, {branch, shortcut});
    }
    graph.add(GlobalPool{});
    graph.add(Dense{.units = 20});
    return graph;
}

struct Training {
    Graph graph;
    Index samples;
    Index batch_size;

    /// How each weight moves in an epoch.
    [[nodiscard]] NamedTensors changes(const Execution& execution) const {
        Network network(graph, execution);
        const NamedTensors before = network.get_weights();
        const Dataset data(Tensor::random(graph.inputs()[0].shape.batched(samples), 1),
                           Tensor::random(network.output_shape().batched(samples), 2, 0, 1));
        const Sgd optimizer{.learning_rate = 0.1, .momentum = 0.5};
        Trainer(network, {.loss = MeanSquaredError{}, .optimizer = optimizer, .batch_size = batch_size, .epochs = 1})
            .fit(data);
        NamedTensors after = network.get_weights();
        for (auto& [name, weight] : after)
            std::ranges::transform(weight.values<float>(), named(before, name).values<float>(),
                                   weight.values<float>().begin(), std::minus{});
        return after;
    }

    /// Without poison, whose steps would hide a race.
    void check(Precision precision) const {
        const Execution fused{.device = device(), .precision = precision, .deterministic = true};
        const NamedTensors expected = changes({.device = Device::Cpu, .kernels = Kernels::Library});
        const NamedTensors again = changes(fused);
        for (const auto& [name, change] : changes(fused)) {
            INFO(name << " in " << to_string(precision));
            // Rounding adds up through many layers and steps.
            CHECK(relative_error(change, named(expected, name)) < (precision == Precision::Bf16 ? 0.06 : 0.01));
            CHECK(relative_error(change, named(again, name)) == 0);
        }
    }
};

}  // namespace

TEST_CASE("Sweeps merge across layers", "[device]") {
    Network network(residual_network({4, 4, 16}, 16, "relu"), execution());
    const PlanReport report =
        report_training(network, {.loss = MeanSquaredError{}, .optimizer = Sgd{}, .batch_size = 4});
    const auto count = [&](const std::string& kernel) {
        return std::ranges::count(report.steps, kernel, &PlanReport::Step::kernel);
    };
    CHECK(count("batch_norm + batch_norm + add + relu") == 2);
    CHECK(count("batch_norm + add + relu + batch_norm") == 2);
    CHECK(count("batch_norm sums") == 0);
}

TEST_CASE("A sweep over one channel keeps its own when the next has more", "[device]") {
    const Graph graph{{3, 3, 2}, {Conv2d{.filters = 1, .kernel = 2}, Flatten{}, Activation{"tanh"}}};
    const Dataset x(Tensor::random({5, 3, 3, 2}, 1));
    CHECK(relative_error(predict(Network(graph, execution()), x),
                         predict(Network(graph, {.device = Device::Cpu, .kernels = Kernels::Reference}), x)) < 1e-5);
}

TEST_CASE("An aside step is ordered only by its memory and its layers") {
    const Tensor memory = Tensor::zeros({3, 4});
    const TensorView a = memory.slice(0, 1);
    const TensorView b = memory.slice(1, 1);
    const TensorView b_and_c = memory.slice(1, 2);
    const std::vector<Step> steps{
        {.writes = {&a}},
        {.phase = Phase::Backward, .layers = {"first"}},
        {.reads = {&a}, .writes = {&b}, .is_aside = true, .phase = Phase::Backward},
        {.reads = {&a}, .phase = Phase::Backward},
        {.is_aside = true, .phase = Phase::Update, .layers = {"first"}},
        {.reads = {&b_and_c}, .phase = Phase::Update},
        {.phase = Phase::Gather},
    };
    CHECK(find_predecessors(steps) == std::vector<std::vector<size_t>>{{}, {0}, {0}, {1}, {1}, {3, 2}, {5, 4}});
}

TEST_CASE("Overlapping products and updates train like the CPU, and repeat their bits", "[device][gpu]") {
    const Dense wide{.units = 1024, .activation = "tanh"};
    Training{{{100}, {wide, wide, wide, Dense{.units = 40}}}, 21'000, 2048}.check(
        GENERATE(Precision::Bf16, Precision::Tf32));
}

TEST_CASE("Fused residual blocks train like the CPU, and repeat their bits", "[device][gpu]") {
    Training{residual_network({14, 14, 32}, 256, "tanh"), 150, 64}.check(GENERATE(Precision::Bf16, Precision::Tf32));
}

TEST_CASE("Masks and recomputed activations train like the CPU, and repeat their bits", "[device][gpu]") {
    Training{residual_network({64, 64, 4}, 64, "relu"), 150, 64}.check(Precision::Fp32);
}

}  // namespace lamina::test
