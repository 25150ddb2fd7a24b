// What is in the files. tests/operators/onnx and tests/interchange check what they compute.

#include <lamina/framework/operator/pointwise_operator.h>
#include <lamina/lamina.h>
#include <lamina/serialization/onnx/file.h>
#include <lamina/serialization/onnx/import/network.h>

#include "support/catch.h"
#include "support/compare.h"
#include "support/device.h"
#include "support/temporary_folder.h"

#include <nlohmann/json.hpp>

#include <algorithm>

namespace lamina::test {
namespace {

onnx::Graph exported(const Network& network, const OnnxOptions& options = {}) {
    const TemporaryFolder folder;
    export_onnx(folder / "net.onnx", network, options);
    return onnx::read_graph(folder / "net.onnx");
}

Network imported(const Network& network) {
    return onnx::importing::blueprint_of(exported(network)).build(network.execution()).network;
}

Names node_types(const onnx::Graph& graph) {
    Names types;
    for (const onnx::Node& node : graph.nodes) types.push_back(node.type);
    return types;
}

struct OpaqueOp final : Operator {
    [[nodiscard]] std::string_view type() const override { return "opaque"; }
    void forward_propagate(ForwardPropagation& /*forward*/, size_t /*layer*/, bool /*is_training*/) const override {}
    void back_propagate(ForwardPropagation& /*forward*/, BackPropagation& /*backward*/,
                        size_t /*layer*/) const override {}
};

struct NoiseOp final : PointwiseOperator {
    [[nodiscard]] std::string_view type() const override { return "noise"; }
    [[nodiscard]] Symbol value(const Operands& x) const override { return x.input() + x.random; }
    [[nodiscard]] Symbol input_delta(const Operands& x, size_t /*input*/) const override { return x.delta; }
};

template <class Op>
struct Hosting {
    static constexpr auto type = "own";
    static void fields(Fields& /*fields*/) {}
    static void build(Layer& layer) { layer.host<Op>(); }
};

}  // namespace

TEST_CASE("An exported network is transposed once on its way to its convolutions", "[device]") {
    Graph graph;
    graph.input("image", {8, 8, 3});
    graph.add(Conv2d{.filters = 4, .kernel = 3, .padding = 1});
    const std::string features = graph.add(BatchNorm{.activation = "relu"});
    graph.add(GlobalPool{});
    graph.add(Multiply{}, {features, graph.add(Dense{.units = 4, .activation = "sigmoid"})});
    graph.add(PRelu{});
    graph.add(Dropout{});
    graph.add(Concat{}, {features, graph.add(Dense{.units = 2})});
    graph.add(Pool2d{}, {}, "maps");
    const Network network(graph, {.device = device()});

    const Names between{"Conv",    "BatchNormalization",
                        "Relu",    "GlobalAveragePool",
                        "Flatten", "Gemm",
                        "Sigmoid", "Reshape",
                        "Mul",     "PRelu",
                        "Conv",    "Concat",
                        "MaxPool"};
    CHECK(node_types(exported(network, {.channels_first = true})) == between);

    const onnx::Graph file = exported(network);
    Names expected = between;
    expected.insert(expected.begin(), "Transpose");
    expected.emplace_back("Transpose");
    CHECK(node_types(file) == expected);
    CHECK(file.inputs.at(0).name == "image");
    CHECK(file.inputs.at(0).shape.value().at(0).name == "batch");
    CHECK(file.outputs.at(0).name == "maps");
    CHECK(file.initializers.at("conv2d_0.weight").values.to_vector<float>() ==
          network.get_weights().front().tensor.to_vector<float>());
}

TEST_CASE("Trained models come back from ONNX and read their data as before", "[device]") {
    const Path kept = "tests/reference/format-1";
    const TemporaryFolder folder;
    for (const auto& [name, data] : {std::pair{"table", "plants.csv"}, {"pictures", "pictures"}}) {
        INFO(name);
        const Model trained = load_model((kept / name).concat(".safetensors"));
        export_onnx(folder / "net.onnx", trained);
        const Model model = load_model(folder / "net.onnx", {.device = device(), .precision = Precision::Fp32});
        CHECK(model.classes == trained.classes);
        CHECK(model.network.parameter_count() == trained.network.parameter_count());  // The scaling stays fixed.
        const Tensor scores = predict(model.network, load_dataset(kept / data, model, {.targets = Targets::Ignored}));
        CHECK(relative_error(scores, read_npy((kept / name).concat(".npy"))) <= tolerance(Precision::Fp32));
    }
}

TEST_CASE("Tied weights are exported once, and come back tied") {
    const Network network(
        {5}, {Embedding{.vocabulary = 100, .features = 8}, tied(Dense{.units = 100, .bias = false}, "embedding_0")});
    const auto is_large = [](const auto& named) { return named.second.values.size() >= 800; };
    CHECK(std::ranges::count_if(exported(network).initializers, is_large) == 1);
    CHECK(imported(network).parameter_count() == 800);
}

TEST_CASE("Batch norm keeps its momentum") {
    const Network network({3}, {BatchNorm{.momentum = 0.25}});
    CHECK(std::get<float>(exported(network).nodes.at(0).attributes.at("momentum")) == 0.75F);
    CHECK(imported(network).graph().layers().at(0).to_JSON().at("momentum") == 0.25);
}

TEST_CASE("One message names all the layers that ONNX cannot express") {
    const Network network({4}, {Hosting<OpaqueOp>{}, Dense{.units = 2}, Hosting<NoiseOp>{}}, {.device = Device::Cpu});
    const TemporaryFolder folder;
    CHECK_THROWS_WITH(export_onnx(folder / "net.onnx", network),
                      mentions("layer 'own_0' (own): its operator 'opaque'") &&
                          mentions("layer 'own_2' (own): the formula of 'noise'") && !mentions("dense"));
    CHECK(folder.names().empty());
}

TEST_CASE("A pooling that would need a huge table is refused") {
    const Pool1d uneven{.method = PoolMethod::Average, .window = 1 << 12, .stride = 1, .padding = Padding::same()};
    const Network network({1 << 20, 1}, {uneven}, {.device = Device::Cpu});
    const TemporaryFolder folder;
    CHECK_THROWS_WITH(export_onnx(folder / "net.onnx", network), mentions("a table of over 4194304 entries"));
}

}  // namespace lamina::test
