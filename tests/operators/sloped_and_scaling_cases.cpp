#include "operators/harness.h"
#include "support/catch.h"
#include "support/compare.h"
#include "support/device.h"

#include <algorithm>

namespace lamina::test {
namespace {

using enum PRelu::Slopes;

std::vector<Case> sloped_and_scaling_cases() {
    return {
        {"leaky", {{7, 9}, {LeakyRelu{.slope = 0.2}}}},
        {"leaky with a negative slope", {{7, 9}, {LeakyRelu{.slope = -0.5}}}},
        {"prelu", {{5, 3, 7}, {PRelu{}}}},
        {"prelu by channel", {{5, 3, 24}, {PRelu{.slopes = Channel}}}},
        {"prelu by element", {{5, 3, 7}, {PRelu{.slopes = Element, .activation = "tanh"}}}},
        {"threshold", {{4, 5, 3}, {Threshold{}}}, 9},
        {"threshold of enough elements for wide blocks", {{67, 127}, {Threshold{}}}, 19},
        {"scaling", {{4, 3}, {Scaling{.offset = {1, -2, 0.5}, .scale = 2}}}},
        {"unscaling", {{9, 16}, {Unscaling{.offset = 3, .scale = 0.25}}}},
        {"bounding", {{37, 2}, {Bounding{.lower = {-1, 0}, .upper = 1}}}},
    };
}

const Family family("Sloped activations and scalings", sloped_and_scaling_cases);

}  // namespace

TEST_CASE("Scaling and bounding start from their settings", "[device]") {
    const Network network(
        {2},
        {Scaling{.offset = {1, 2}, .scale = 2}, Bounding{.upper = {1, 10}}, Unscaling{.offset = 5, .scale = {10, 100}}},
        execution());
    const Tensor input = Tensor::from({2, 2}, std::vector<float>{7, 8, -99, 2});
    CHECK(ForwardPropagation(network).predict(input).to_vector<float>() == std::vector<float>{15, 305, -495, 5});

    CHECK_THROWS_WITH(Network({3}, {Scaling{.offset = {1, 2}}}), mentions("one for each of the 3 channels"));
    CHECK_THROWS_WITH(Network({2}, {Scaling{.scale = {1, 0}}}), mentions("scale of channel 1 is 0"));
    CHECK_THROWS_WITH(Network({2}, {Bounding{.lower = 2, .upper = 1}}), mentions("above the upper"));
}

TEST_CASE("The learned threshold starts in its ranges") {
    const NamedTensors weights = Network({40, 25}, {Threshold{}}, execution()).get_weights();
    for (const auto& [name, low, high] :
         {std::tuple("below", 0.01, 0.2), {"above", 0.9, 1.1}, {"threshold", -0.3, 0.3}}) {
        const Tensor& values = named(weights, std::string("threshold_0.") + name);
        CHECK(values.shape == Shape{40, 25});
        CHECK(std::ranges::min(values.values<float>()) == Approx(low).margin(0.005));
        CHECK(std::ranges::max(values.values<float>()) == Approx(high).margin(0.005));
    }
}

}  // namespace lamina::test
