// Convolutions that reach each method of the CPU, with work enough for several bands, strips and threads.

#include <lamina/framework/training/benchmark.h>

#include "operators/harness.h"
#include "support/catch.h"
#include "support/compare.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace lamina::test {
namespace {

Graph one(const Shape& shape, const LayerDefinition& layer) { return {shape, {layer}}; }

std::vector<Case> direct_cases() {
    return {
        {"convolution of many bands", one({37, 29, 3}, Conv2d{.filters = 70, .kernel = 4, .stride = {1, 2}}), 2},
        {"convolution of several chunks", one({2, 2, 171}, Conv2d{.filters = 135, .kernel = 3, .padding = 1})},
        {"convolution of wide groups",
         one({7, 5, 140}, Conv2d{.filters = 138, .kernel = 2, .stride = 2, .padding = 1, .groups = 2})},
        {"convolution with a stride and a dilation in common",
         one({17, 19, 5}, Conv2d{.filters = 7, .kernel = 3, .stride = {4, 2}, .padding = 3, .dilation = {6, 2}})},
        {"convolution that meets only padding",
         one({1, 1, 3}, Conv2d{.filters = 4, .kernel = 1, .stride = 3, .padding = 2})},
    };
}

std::vector<Case> narrow_cases() {
    return {
        {"convolution to few channels", one({47, 41, 40}, Conv2d{.filters = 3, .kernel = 3, .padding = 1}), 2},
        {"convolution of few channels, with gaps",
         one({61, 45, 2}, Conv2d{.filters = 41, .kernel = 3, .stride = 4, .padding = 2}), 2},
        {"transposed convolution to one channel",
         one({3, 9, 7, 33}, ConvTranspose3d{.filters = 1, .kernel = 4, .stride = 2, .padding = 1})},
    };
}

std::vector<Case> depthwise_cases() {
    const auto groups_of = [](Index size, Index channels, Index kernel, Index stride) {
        return Conv2d{.filters = channels,
                      .kernel = kernel,
                      .stride = stride,
                      .padding = kernel / 2,
                      .groups = channels / size,
                      .activation = "tanh"};
    };
    return {
        {"depthwise convolution of many bands", one({23, 21, 83}, groups_of(1, 83, 3, 1))},
        {"depthwise convolution wider than the image", one({3, 6, 212}, groups_of(1, 212, 7, 1))},
        {"convolution in groups of two", one({9, 11, 74}, groups_of(2, 74, 3, 2))},
        {"convolution in groups of four", one({9, 8, 44}, groups_of(4, 44, 3, 1))},
        {"convolution of three filters to a channel", one({8, 9, 7}, Conv2d{.filters = 21, .kernel = 3, .groups = 7})},
        {"depthwise transposed convolution",
         one({5, 4, 19}, ConvTranspose2d{.filters = 19, .kernel = 4, .stride = 2, .padding = 1, .groups = 19})},
    };
}

std::vector<Case> winograd_cases() {
    const Conv2d smooth{.filters = 48, .kernel = 3, .padding = 1, .activation = "tanh"};
    return {
        {"3x3 convolutions of many tiles", {{19, 23, 45}, {smooth, smooth, BatchNorm{}}}},
        {"3x3 convolution of one band", one({8, 12, 130}, Conv2d{.filters = 131, .kernel = 3, .padding = 1}), 2},
        {"3x3 convolution, padded unevenly",
         one({16, 15, 64}, Conv2d{.filters = 70, .kernel = 3, .padding = Padding::uneven({0, 3}, {2, 0})}), 2},
        {"5x5 convolution", one({12, 13, 64}, Conv2d{.filters = 64, .kernel = 5, .padding = 2}), 2},
        {"7x7 convolution", one({23, 22, 37}, Conv2d{.filters = 40, .kernel = 7, .padding = 3})},
        {"4x5 convolution", one({17, 18, 64}, Conv2d{.filters = 70, .kernel = {4, 5}, .padding = 1}), 2},
        {"transposed 9x5 convolution",
         one({21, 24, 21}, ConvTranspose2d{.filters = 35, .kernel = {9, 5}, .padding = 2}), 2},
        {"3x3x3 convolution",
         one({5, 16, 16, 48}, Conv3d{.filters = 64, .kernel = 3, .stride = {2, 1, 1}, .padding = 1}), 2},
    };
}

/// Also checks that the case reaches the method that it is meant for.
void check_method(const std::string& method, const std::vector<Case>& cases) {
    for (const Case& test : cases) {
        Network network(test.graph, {.device = Device::Cpu});
        const auto is_meant = [&](const PlanReport::Step& step) { return step.kernel.starts_with(method); };
        INFO(test.name);
        CHECK(std::ranges::any_of(
            report_training(network, {.loss = MeanSquaredError{}, .optimizer = Sgd{}, .batch_size = test.batch_size})
                .steps,
            is_meant));
        check_against_eigen(test);
    }
}

/// Puts the value in the last pixel of the first sample, which shares bands and vectors with the second.
void check_containment(const Case& test, float value) {
    const Trial trial(test);
    const Tensor& x = trial.data.inputs[0].values;
    ForwardPropagation forward(trial.network);
    const std::vector<float> clean = forward.predict(x).to_vector<float>();

    x.slice(0, 1).values<float>().back() = value;
    const std::vector<float> actual = forward.predict(x).to_vector<float>();
    const Network reference = trial.network.to({.device = Device::Cpu, .kernels = Kernels::Reference});
    const std::vector<float> expected = ForwardPropagation(reference).predict(x).to_vector<float>();

    INFO(test.name << ", given " << value);
    const Index width = trial.network.output_shape().size();
    CHECK(std::equal(actual.begin() + width, actual.end(), clean.begin() + width));
    CHECK(std::ranges::equal(actual, expected, [](float a, float e) { return std::isfinite(e) || !std::isfinite(a); }));
}

}  // namespace

TEST_CASE("CPU direct convolutions match the Eigen code") { check_method("direct", direct_cases()); }
TEST_CASE("CPU narrow convolutions match the Eigen code") { check_method("narrow", narrow_cases()); }
TEST_CASE("CPU depthwise convolutions match the Eigen code") { check_method("depthwise", depthwise_cases()); }
TEST_CASE("CPU Winograd convolutions match the Eigen code") { check_method("Winograd", winograd_cases()); }

// Only the widest vectors hold several such groups.
TEST_CASE("CPU convolutions in groups of eight match the Eigen code") {
    check_against_eigen(
        {"groups of eight", one({5, 7, 88}, Conv2d{.filters = 88, .kernel = 3, .padding = 1, .groups = 11})});
}

TEST_CASE("CPU convolutions neither lose a NaN or an infinity, nor let it into another sample") {
    for (const auto cases : {direct_cases, narrow_cases, depthwise_cases, winograd_cases})
        for (const Case& test : cases())
            for (const float value : {NAN, std::numeric_limits<float>::infinity()}) check_containment(test, value);
}

TEST_CASE("The packed weights of convolutions follow the parameters") {
    const Graph graph{{16, 16, 3},
                      {Conv2d{.filters = 48, .kernel = 2}, Conv2d{.filters = 48, .kernel = 3},
                       Conv2d{.filters = 48, .kernel = 3, .groups = 48}, Conv2d{.filters = 2, .kernel = 3}}};
    const Tensor images = Tensor::random({4, 16, 16, 3}, 1);
    Network network(graph, {.device = Device::Cpu});
    ForwardPropagation forward(network);
    const auto error = [&] {
        const Network reference = network.to({.device = Device::Cpu, .kernels = Kernels::Reference});
        return relative_error(forward.predict(images), ForwardPropagation(reference).predict(images));
    };

    CHECK(error() <= tolerance(Precision::Fp32));
    network.initialize(5);
    CHECK(error() <= tolerance(Precision::Fp32));
    Trainer(network, {.loss = MeanSquaredError{}, .optimizer = Sgd{}, .batch_size = 4, .epochs = 1})
        .fit(Dataset(images, Tensor::random(network.output_shape().batched(4), 2)));
    CHECK(error() <= tolerance(Precision::Fp32));
}

}  // namespace lamina::test
