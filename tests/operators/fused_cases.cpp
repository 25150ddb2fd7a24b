// Chains of layers that the GPU fuses.

#include <lamina/framework/objective/loss.h>

#include "operators/harness.h"
#include "support/catch.h"
#include "support/compare.h"
#include "support/device.h"

namespace lamina::test {
namespace {

constexpr auto average = PoolMethod::Average;

Case coarse(std::string name, Graph graph, Index batch_size = 3) {
    return {.name = std::move(name), .graph = std::move(graph), .batch_size = batch_size, .is_coarse = true};
}

Case first_layers(Case test) {
    test.input_deltas = false;
    return test;
}

std::vector<Case> pooled_convolution_cases() {
    const auto block = [](const Shape& image, Index filters, const char* activation, const Pool2d& pool = {}) {
        return Graph{image, {Conv2d{.filters = filters, .kernel = 3, .padding = 1, .activation = activation}, pool}};
    };
    return {
        coarse("pooled convolution of one channel", block({28, 28, 1}, 32, "relu")),
        coarse("pooled convolution of many channels", block({14, 14, 32}, 64, "relu")),
        coarse("pooled convolution of odd channels, with a rim", block({9, 7, 13}, 75, "silu")),
        coarse("pooled convolution in ceil mode",
               block({7, 9, 6}, 10, "leaky_relu", {.window = {3, 2}, .padding = 1, .ceil_mode = true})),
    };
}

std::vector<Case> other_pooled_convolution_cases() {
    return {
        coarse("convolution with overlapping maxima", {{12, 11, 3},
                                                       {Conv2d{.filters = 24, .kernel = 5, .activation = "relu"},
                                                        Pool2d{.window = 3, .stride = 2, .padding = 1}}}),
        coarse("pooled convolution without a chain",
               {{40, 5}, {Conv1d{.filters = 7, .kernel = 4, .bias = false}, Pool1d{.window = 3}}}),
        {"averaged convolution",
         {{9, 8, 3},
          {Conv2d{.filters = 12, .kernel = 3, .activation = "tanh"},
           Pool2d{.method = average, .window = 3, .stride = 2, .padding = 1}}}},
        {"convolutions of odd channels in a row",
         {{6, 7, 2},
          {Conv2d{.filters = 19, .kernel = 3, .activation = "tanh"}, Conv2d{.filters = 9, .kernel = 2, .padding = 1}}},
         300},
    };
}

std::vector<Case> stem_cases() {
    const auto stem = [](const Shape& image, Index filters) {
        return Graph{image,
                     {Conv2d{.filters = filters, .kernel = 7, .stride = 2, .padding = 3, .bias = false},
                      BatchNorm{.activation = "relu"}, Pool2d{.window = 3, .stride = 2, .padding = 1}}};
    };
    return {
        first_layers(coarse("stem", stem({32, 32, 3}, 64))),
        first_layers(coarse("stem of odd sizes", stem({35, 27, 3}, 10))),
        first_layers({"stem of more tiles than blocks",
                      {{7, 9, 3}, {Conv2d{.filters = 8, .kernel = 5, .stride = 2, .bias = false}, BatchNorm{}}},
                      600}),
        first_layers({"patches", {{20, 16, 4}, {Conv2d{.filters = 80, .kernel = 4, .stride = 4}}}}),
    };
}

std::vector<Case> pooled_chain_cases() {
    return {
        coarse("pooled activation", {{7, 6, 24}, {Activation{"gelu"}, Pool2d{}}}),
        coarse("pooled batch norm", {{5, 4, 6, 3}, {BatchNorm{.activation = "relu"}, Pool3d{.ceil_mode = true}}}),
        {"averaged batch norm",
         {{7, 6, 20},
          {BatchNorm{.activation = "silu"},
           Pool2d{.method = average, .window = 3, .stride = 2, .padding = 1, .count_padding = false}}}},
        first_layers(coarse("pooled batch norm of the input", {{6, 6, 8}, {BatchNorm{}, Pool2d{}}})),
        coarse("batch norm pooled to one row", {{3, 3, 8}, {BatchNorm{}, Pool2d{.window = 3}}}, 1),
    };
}

std::vector<Case> narrow_cases() {
    const auto head = [](Index inputs, Index units) {
        return Graph{{5}, {Dense{.units = inputs, .activation = "tanh"}, Dense{.units = units}}};
    };
    return {
        {"two classes", head(1024, 2), 300, CrossEntropy{}},
        {"classes of odd inputs", head(77, 13), 131, CrossEntropy{}},
        {"frozen narrow layer", {{3, 40}, {frozen(Dense{.units = 16, .activation = "tanh"})}}},
    };
}

const Family narrow("Narrow products", narrow_cases);
const Family pooled_convolutions("Pooled convolutions", pooled_convolution_cases);
const Family other_pooled_convolutions("Other fused convolutions", other_pooled_convolution_cases);
const Family stems("Stems", stem_cases);
const Family pooled_chains("Pooled chains", pooled_chain_cases);

}  // namespace

// Only a data set lets the last layer and its loss share a kernel.
TEST_CASE("A classifier trains alike with fused kernels and without", "[device]") {
    const Index classes = GENERATE(3, 10);
    const LossDefinition loss = classes == 3 ? CrossEntropy{{0.5, 2, 1}, 0.1} : CrossEntropy{};
    const Graph graph{{6, 6, 2},
                      {Conv2d{.filters = 20, .kernel = 3, .activation = "tanh"}, Pool2d{.method = average}, Flatten{},
                       Dense{.units = 24, .activation = "tanh"}, Dense{.units = classes, .bias = classes == 10}}};
    const Dataset data{{{Tensor::random({75, 6, 6, 2}, 1, -2, 2)}},
                       Loss({"", loss}, Network(graph)).random_targets(75, 2)};

    const auto train = [&](Kernels kernels) {
        Execution execution = test::execution();
        execution.kernels = kernels;
        Network network(graph, execution);
        Trainer trainer(network, {.loss = loss, .optimizer = Sgd{.learning_rate = 0.5}, .batch_size = 32, .epochs = 2});
        const Metrics metrics = trainer.fit(data, data).epochs.back().training;
        return std::pair{metrics, network.get_weights()};
    };
    const auto [metrics, weights] = train(Kernels::Auto);
    const auto [expected_metrics, expected_weights] = train(Kernels::Library);
    CHECK(metrics.loss == Approx(expected_metrics.loss).epsilon(tolerance(Precision::Fp32)));
    CHECK(metrics.accuracy == expected_metrics.accuracy);
    for (const auto& [name, weight] : weights) {
        INFO(name);
        CHECK(relative_error(weight, named(expected_weights, name)) <= tolerance(Precision::Fp32));
    }
}

}  // namespace lamina::test
