// An activation defined in this one file trains on each device, fuses with its neighbours, round-trips through JSON and
// serves two threads, with no edit to the library.

#include <lamina/lamina.h>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <future>
#include <iostream>

using namespace lamina;

namespace {

Symbol softness(const Symbol& x) { return tanh(log1p(exp(x))); }

Symbol mish(const Symbol& x) { return x * softness(x); }

Symbol mish_delta(const Symbol& x, const Symbol& /*y*/, const Symbol& dy) {
    const Symbol soft = softness(x);
    return dy * (soft + x * (1 - soft * soft) / (1 + exp(-x)));
}

/// Points in a square, and whether each lies within a circle.
Dataset circle(Index count, std::uint64_t seed) {
    const Tensor points = Tensor::random({count, 2}, seed);
    const std::span<float> xy = points.values<float>();
    std::vector<int> inside(count);
    for (Index i = 0; i < count; ++i) inside[i] = xy[2 * i] * xy[2 * i] + xy[2 * i + 1] * xy[2 * i + 1] < 0.6F ? 1 : 0;
    return Dataset(points, Tensor::from({count}, inside));
}

void confirm(bool holds, const std::string& claim) {
    if (!holds) throw Error("not so: " + claim);
    std::cout << "  " << claim << '\n';
}

void demonstrate(Device device) {
    std::cout << Backend::of(device).name() << '\n';
    Network network({2}, {Dense{.units = 32, .activation = "mish"}, Dense{.units = 2}}, {.device = device});
    Trainer(network, {.loss = CrossEntropy{}, .optimizer = Adam{.learning_rate = 0.02}, .epochs = 20})
        .fit(circle(2000, 1));
    const Dataset test = circle(500, 2);
    confirm(evaluate(network, CrossEntropy{}, test).accuracy > 0.95, "it trains to over 95% accuracy");

    const PlanReport plan = report_inference(network, 500);
    confirm(std::ranges::count(plan.steps, "mish", &PlanReport::Step::kernel) == 0, "it fuses with its neighbours");

    Network loaded = Network::from_JSON(Json::parse(network.to_JSON().dump()), {.device = device});
    loaded.set_weights(network.get_weights());
    const auto predictions = [&](const Network& source) {
        return ForwardPropagation(source).predict(test.inputs[0].values).to_vector<float>();
    };
    const std::vector<float> expected = predictions(network);
    confirm(predictions(loaded) == expected, "it round-trips through JSON");

    auto first = std::async(std::launch::async, predictions, std::cref(loaded));
    auto second = std::async(std::launch::async, predictions, std::cref(loaded));
    confirm(first.get() == expected && second.get() == expected, "it serves two threads");
}

}  // namespace

int main() try {
    register_activation("mish", {mish, mish_delta});
    for (const Device device : {Device::Cpu, Device::Cuda})
        if (Backend::why_unavailable(device).empty()) demonstrate(device);
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
