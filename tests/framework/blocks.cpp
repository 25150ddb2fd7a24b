#include <lamina/lamina.h>

#include "support/catch.h"
#include "support/compare.h"

#include <nlohmann/json.hpp>

#include <fstream>

namespace lamina::test {
namespace {

Graph with_blocks(const std::string& blocks, const std::string& layers) {
    return Graph::from_JSON(
        Json::parse(R"({"inputs": {"x": [4]}, "blocks": {)" + blocks + R"(}, "layers": [)" + layers + "]}"));
}

/// Each layer as "name<from,from".
std::vector<std::string> wiring(const Graph& graph) {
    std::vector<std::string> lines;
    for (const LayerDefinition& layer : graph.layers()) lines.push_back(layer.name + "<" + join(layer.from));
    return lines;
}

/// The settings and wiring, whatever the names.
Json structure(const std::string& path) {
    Json description = Json::parse(std::ifstream(path));
    description.erase("training");
    const Graph graph = Graph::from_JSON(description);
    Json layers;
    for (const LayerDefinition& layer : graph.layers()) {
        Json& entry = layers.emplace_back(Json{layer.settings.to_JSON(), layer.activation});
        for (const std::string& source : layer.from) entry.push_back(graph.value_index(source));
    }
    return layers;
}

constexpr auto residual = R"("residual": {"parameters": {"units": 4, "function": null}, "layers": [
    {"type": "dense", "name": "inner", "units": "$units", "activation": "$function"},
    {"type": "add", "from": ["input", "inner"]}]})";

}  // namespace

TEST_CASE("ResNet-50 in blocks is the one that is written out") {
    CHECK(structure("models/resnet50-blocks.json") == structure("models/resnet50-224.json"));
}

TEST_CASE("Blocks take arguments and repeat and lend their name to their last layer") {
    const Graph graph = with_blocks(residual, R"({"type": "residual", "name": "r", "function": "tanh", "repeat": 2},
        {"type": "residual", "function": "relu", "activation": "sigmoid"},
        {"type": "dense", "units": 4, "repeat": 2},
        {"type": "concat", "from": ["r", "r.0", "r.0.inner", "residual_2", "dense_4"]})");
    CHECK(wiring(graph) ==
          std::vector<std::string>{
              "r.0.inner<x", "r.0.add_1<x, r.0.inner", "r.1.inner<r.0.add_1", "r.1.add_1<r.0.add_1, r.1.inner",
              "residual_2.inner<r.1.add_1", "residual_2.add_1<r.1.add_1, residual_2.inner",
              "residual_2.activation_2<residual_2.add_1", "dense_3<residual_2.activation_2", "dense_4<dense_3",
              "concat_5<r.1.add_1, r.0.add_1, r.0.inner, residual_2.activation_2, dense_4"});
    CHECK(graph.layers()[2].activation == "tanh");
    CHECK(Graph::from_JSON(graph.to_JSON()).to_JSON() == graph.to_JSON());
}

TEST_CASE("A block may have several inputs and use other blocks") {
    const Graph graph =
        with_blocks(std::string(residual) + R"(, "merge": {"inputs": ["a", "b"], "layers": [
        {"type": "add"}, {"type": "residual", "function": "relu"}, {"type": "concat", "from": ["1", "b"]}]})",
                    R"({"type": "dense", "units": 4}, {"type": "merge", "name": "m", "from": ["dense_0", "x"]})");
    CHECK(wiring(graph) == std::vector<std::string>{"dense_0<x", "m.add_0<dense_0, x", "m.1.inner<m.add_0",
                                                    "m.1.add_1<m.add_0, m.1.inner", "m.concat_2<m.1.add_1, x"});
}

TEST_CASE("Freezing a block freezes all that it holds and nothing else") {
    const Graph graph = with_blocks(
        std::string(residual) + R"(, "outer": {"layers": [{"type": "residual", "function": "relu", "repeat": 2}]})",
        R"({"type": "dense", "name": "first", "units": 4}, {"type": "outer", "frozen": true},
           {"type": "residual", "name": "last", "function": "tanh"})");
    Network network(graph, {.device = Device::Cpu});
    const NamedTensors before = network.get_weights();
    Trainer(network, {.loss = MeanSquaredError{}, .optimizer = AdamW{}, .epochs = 1, .validation_split = 0})
        .fit(Dataset(Tensor::random({8, 4}, 1), Tensor::random({8, 4}, 2)));

    REQUIRE(before.size() == 8);
    for (const auto& [name, weights] : network.get_weights()) {
        INFO(name);
        CHECK((relative_error(weights, named(before, name)) == 0) == name.starts_with("outer"));
    }
}

TEST_CASE("A bad block is refused with its place and cause") {
    const auto refusal = [](const std::string& blocks, const std::string& layers, const std::string& message) {
        CHECK_THROWS_WITH(with_blocks(blocks, layers), mentions(message));
    };
    refusal(residual, R"({"type": "residual"})", "layers[0].function: this key is required");
    refusal(residual, R"({"type": "residual", "function": "relu", "unit": 3})", "did you mean 'units'?");
    refusal(residual, R"({"type": "residual", "function": "relu", "units": 0})",
            "blocks.residual.layers[0].units: must be at least 1");
    refusal(residual, R"({"type": "residual", "function": "relu", "from": ["x", "x"]})", "takes 1 input(s)");
    refusal(R"("b": {"layers": [{"type": "dense", "units": "$n"}]})", R"({"type": "b"})", "unknown parameter 'n'");
    refusal(R"("b": {"layers": [{"type": "flatten", "from": "x"}]})", R"({"type": "b"})", "layer of the block 'x'");
    refusal(R"("b": {"layers": [{"type": "b"}]})", R"({"type": "b"})", "does 'b' use itself?");
    refusal(R"("b": {})", R"({"type": "b"})", "blocks.b.layers: expected a list");
    refusal(R"("dense": {"layers": []})", R"({"type": "flatten"})", "that is a type of layer");
    refusal(R"("a": {"layers": [{"type": "flatten", "repeat": 1000}]})", R"({"type": "a", "repeat": 1000})",
            "over the limit");
    refusal("", R"({"type": "flatten", "name": ")" + std::string(1025, 'n') + "\"}", "at most 1024 bytes");
    refusal("", R"({"type": "flatten", "from": ")" + std::string(1'000'000, ':') + "\"}", "unknown input");
    refusal(R"("a": {"layers": [{"type": ")" + std::string(1'000'000, 'x') + R"(", "repeat": 0}]})",
            R"({"type": "a", "repeat": 1000})", "over the limit of 64 MiB");
}

TEST_CASE("A network has at most 1000 inputs") {
    Graph graph;
    for (int input = 0; input < 1000; ++input) graph.input(std::to_string(input), {1});
    CHECK_THROWS_WITH(graph.input("more", {1}), mentions("at most 1000 inputs"));
}

}  // namespace lamina::test
