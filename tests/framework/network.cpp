#include <lamina/lamina.h>
#include <lamina/operators/linear/product_op.h>

#include "support/catch.h"
#include "support/compare.h"
#include "support/device.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

namespace lamina::test {
namespace {

Network with_layers(const std::string& layers) {
    return Network::from_JSON(Json::parse(R"({"inputs": {"image": [8, 8, 3]}, "layers": [)" + layers + "]}"),
                              execution());
}

double largest_magnitude(const TensorView& tensor) {
    double largest = 0;
    for (const double value : tensor.to_vector<double>()) largest = std::max(largest, std::abs(value));
    return largest;
}

}  // namespace

TEST_CASE("A bad description is refused with its place and cause") {
    const std::vector<std::pair<std::string, std::string>> cases{
        {R"({"type": "dense", "unit": 3})", "layers[0].unit: unknown key 'unit'; did you mean 'units'?"},
        {R"({"type": "conv2d", "filters": 3, "kernel_size": 3})", "did you mean 'kernel'?"},
        {R"({"type": "dense", "units": 3, "remarks": 3})", "unknown key 'remarks' (known: "},
        {R"({"type": "dense"})", "layers[0].units: this key is required"},
        {R"({"type": "dense", "units": 0})", "layers[0].units: must be at least 1"},
        {R"({"type": "dense", "units": 2.5})", "expected a whole number, found 2.5"},
        {R"({"type": "dense", "units": "3"})", "expected a whole number"},
        {R"({"type": "dense", "units": 2147483647})", "over the limit"},
        {R"({"type": "conv"})", "layers[0].type: unknown type 'conv'; did you mean 'conv2d'?"},
        {R"({"units": 3})", "layers[0].type: this key is required"},
        {R"({"type": "flatten", "activation": "ReLU"})",
         "layer 'flatten_0': unknown activation 'ReLU'; did you mean 'relu'?"},
        {R"({"type": "flatten", "from": "imag"})", "did you mean 'image'?"},
        {R"({"type": "flatten", "name": "image"})", "'image' is used twice"},
        {R"({"type": "flatten"}, {"type": "flatten", "from": "image"})", "layer 'flatten_0': nothing reads its output"},
        {R"({"type": "flatten"}, {"type": "conv2d", "filters": 1, "kernel": 1})", "layer 'conv2d_1': needs an image"},
        {R"({"type": "conv2d", "filters": 1, "kernel": 9})", "spans 9 rows"},
        {R"({"type": "conv2d", "filters": 1, "kernel": [1, 2, 3]})", "has 3 sizes"},
        {R"({"type": "conv2d", "filters": 4, "kernel": 1, "groups": 2})", "2 groups must divide"},
        {R"({"type": "conv2d", "filters": 4, "kernel": 3, "stride": 2, "padding": "same"})", "stride of 1"},
        {R"({"type": "pool2d", "method": "avg"})", "did you mean 'average'?"},
        {R"({"type": "dropout", "rate": 1.5})", "must be at most 1"},
        {R"({"type": "add"})", "two or more inputs"},
        {R"({"type": "pool2d"}, {"type": "add", "from": ["image", "pool2d_0"]})",
         "cannot add inputs shaped [8, 8, 3] and [4, 4, 3]"},
        {R"({"type": "pool2d"}, {"type": "concat", "from": ["image", "pool2d_0"]})", "only the last axis may differ"},
        {R"({"type": "pool2d"}, {"type": "dense", "units": 1, "from": ["image", "pool2d_0"]})", "takes 1 input(s)"},
    };
    for (const auto& [layers, message] : cases) CHECK_THROWS_WITH(with_layers(layers), mentions(message));
}

TEST_CASE("Settings from C++ get the checks of those from JSON") {
    CHECK_THROWS_WITH(Network({4}, {Dense{}}), mentions("layer 'dense_0': dense.units: must be at least 1"));
    CHECK_THROWS_WITH(Network({4, 4, 1}, {Conv2d{.filters = 2}}), mentions("conv2d.kernel: this key is required"));

    Network network({4}, {Dense{.units = 1}}, execution());
    CHECK_THROWS_WITH(Trainer(network, {MeanSquaredError{}, Adam{.betas = {0.9, 1}}}),
                      mentions("adam.betas: must be less than 1"));
    CHECK_THROWS_WITH(Trainer(network, {MeanSquaredError{}, Sgd{.nesterov = true}}), mentions("needs a momentum"));
    CHECK_THROWS_WITH(Trainer(network, {MeanSquaredError{}, Sgd{}, 0}), mentions("batch_size"));
    CHECK_THROWS_WITH(Trainer(network, {CrossEntropy{}, Sgd{}}), mentions("an output for each class"));
    CHECK_THROWS_WITH(network.to({.device = Device::Cpu, .precision = Precision::Fp16}), mentions("needs a GPU"));
}

TEST_CASE("C++ and JSON make the same network") {
    const Network from_json =
        with_layers(R"({"type": "conv2d", "filters": 4, "kernel": [3, 2], "padding": [[0, 1], 1], "activation": "relu"},
                                             {"type": "global_pool", "method": "max", "name": "pooled"})");
    Graph graph;
    graph.input("image", {8, 8, 3});
    graph.add(Conv2d{.filters = 4, .kernel = {3, 2}, .padding = Padding::uneven({0, 1}, {1, 1}), .activation = "relu"});
    graph.add(GlobalPool{.method = PoolMethod::Max}, {}, "pooled");
    CHECK(graph.to_JSON() == from_json.to_JSON());
    CHECK(from_json.layers()[0].output_shape() == Shape{7, 9, 4});
    CHECK(from_json.parameter_count() == 4 * 3 * 2 * 3 + 4);
}

TEST_CASE("Slots follow the operator contract") {
    const Network network({4, 4, 2}, {Pool2d{.activation = "relu"}}, execution());
    const auto& operators = network.layers()[0].operators();
    using Slots = std::vector<size_t>;
    CHECK(operators[0]->input_slots == Slots{0});
    CHECK(operators[0]->output_slots == Slots{2, 1});
    CHECK(operators[1]->input_slots == Slots{2});
    CHECK(operators[1]->output_slots == Slots{3});
    CHECK(operators[1]->output_delta_slots == Slots{0});
    CHECK(operators[1]->input_delta_slots == operators[0]->output_delta_slots);
    CHECK(operators[0]->input_delta_slots == Slots{2});
}

TEST_CASE("Initial weights have PyTorch's ranges and depend only on the seed", "[device]") {
    Network network({5, 5, 16}, {Conv2d{.filters = 100, .kernel = 2}, BatchNorm{}}, execution());
    const NamedTensors weights = network.get_weights();
    CHECK(named(weights, "conv2d_0.weight").shape == Shape{100, 16, 2, 2});
    CHECK(largest_magnitude(named(weights, "conv2d_0.weight")) == Approx(1.0 / 8).epsilon(0.01));
    CHECK(largest_magnitude(named(weights, "conv2d_0.bias")) == Approx(1.0 / 8).epsilon(0.1));
    CHECK(named(weights, "batch_norm_1.running_var").to_vector<float>() == std::vector<float>(100, 1));

    const Network on_host(network.graph(), {.device = Device::Cpu, .precision = Precision::Fp64});
    CHECK(relative_error(on_host.get_weights()[0].tensor, weights[0].tensor) == 0);
    network.initialize(1);
    CHECK(relative_error(network.get_weights()[0].tensor, weights[0].tensor) > 1);

    for (const auto& op : network.layers()[0].operators()) op->set_parameters_glorot();
    CHECK(largest_magnitude(network.get_weights()[0].tensor) == Approx(std::sqrt(6.0 / (64 + 400))).epsilon(0.01));
    CHECK(largest_magnitude(network.get_weights()[1].tensor) == 0);
}

TEST_CASE("Weights that do not fit change nothing and are all named") {
    Network network({3}, {Dense{.units = 2}, Dense{.units = 1}}, execution());
    const NamedTensors before = network.get_weights();
    const NamedTensors wrong{{"dense_0.weight", Tensor::zeros({2, 3})},
                             {"dense_0.bias", Tensor::zeros({3})},
                             {"dense_1.weight", Tensor::zeros({1, 2})},
                             {"extra", Tensor::zeros({1})}};
    CHECK_THROWS_WITH(network.set_weights(wrong),
                      mentions("'dense_0.bias' is shaped [3] instead of [2], 'dense_1.bias' is missing, "
                               "'extra' is unexpected"));
    CHECK(relative_error(network.get_weights()[0].tensor, before[0].tensor) == 0);
}

TEST_CASE("An operator's state and settings load from JSON", "[device]") {
    const Network network({2}, {BatchNorm{}}, execution());
    Operator& op = *network.layers()[0].operators()[0];
    const Json state = Json::parse(R"({"running_mean": [0.5, -2.0], "running_var": [4.0, 0.25]})");
    op.load_state_from_JSON(state);
    CHECK(op.state_to_JSON() == state);
    CHECK_THROWS_WITH(op.load_state_from_JSON(Json::parse(R"({"running_mean": [1]})")),
                      mentions("a list of 2 numbers"));

    ProductOp product;
    product.from_JSON(Json::parse(R"({"type": "product", "input_shapes": [[4, 3]], "units": 5})"));
    CHECK(product.parameter_specs().at(0).shape == Shape{5, 3});
    CHECK_THROWS_WITH(product.from_JSON(op.to_JSON()), mentions("cannot load a batch_norm"));
}

TEST_CASE("Tensors convert and slice and permute", "[device]") {
    const Tensor matrix = Tensor::from({2, 3}, std::vector<float>{1, -2.5, 3, 400, 5, 1.00390625});
    const Tensor resident = Tensor::copy_of(matrix, DataType::BF16, device());
    CHECK(resident.slice(1, 1).to_vector<double>() == std::vector<double>{400, 5, 1});
    CHECK(matrix.to_vector<std::uint8_t>() == std::vector<std::uint8_t>{1, 0, 3, 255, 5, 1});
    CHECK(permuted(resident, std::vector<size_t>{1, 0}).to_vector<float>() ==
          std::vector<float>{1, 400, -2.5, 5, 3, 1});

    CHECK_THROWS_WITH(matrix.values<double>(), mentions("holds float32"));
    CHECK_THROWS_WITH(matrix.slice(1, 2), mentions("cannot take 2 entries"));
    CHECK_THROWS_WITH(matrix.reshaped({4}), mentions("cannot reshape"));
    CHECK_THROWS_WITH((Shape{1 << 30, 1 << 30}), mentions("too large"));
}

}  // namespace lamina::test
