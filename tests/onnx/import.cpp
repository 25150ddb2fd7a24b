// Batches, refusals, external data and damage, on graphs made by hand.

#include <lamina/framework/workspace/forward_propagation.h>
#include <lamina/serialization/byte_reader.h>
#include <lamina/serialization/onnx/file.h>
#include <lamina/serialization/onnx/import/network.h>
#include <lamina/serialization/onnx/import/translation.h>

#include "support/catch.h"
#include "support/compare.h"
#include "support/device.h"
#include "support/temporary_folder.h"

#include <random>

namespace lamina::test {
namespace {

using onnx::Integers;
using onnx::importing::blueprint_of;

const onnx::Dimension open_batch{.name = "batch"};

/// From "x" to "y".
onnx::Graph graph_of(std::vector<onnx::Dimension> shape, std::vector<onnx::Node> nodes) {
    return {.opset = 20, .inputs = {{.name = "x", .shape = shape}}, .outputs = {{"y"}}, .nodes = std::move(nodes)};
}

onnx::Array integer_list(const Integers& numbers) { return {Tensor::from({std::ssize(numbers)}, numbers)}; }

onnx::Graph wide_product() {
    onnx::Graph graph = graph_of({open_batch, {32}}, {{"MatMul", {"x", "w"}, {"y"}}});
    graph.initializers["w"] = {Tensor::random({32, 16}, 1)};
    return graph;
}

std::vector<float> outputs_of(const Blueprint& blueprint, const Tensor& x) {
    const Model model = blueprint.build(execution());
    return ForwardPropagation(model.network).predict(x).to_vector<float>();
}

std::string contents_of(const Path& path) { return ByteReader::open(path).read_at_most(stored_size(path)); }

}  // namespace

TEST_CASE("One message names every operator and attribute that is not supported") {
    const onnx::Graph graph =
        graph_of({open_batch, {2}, {8}, {8}},
                 {{"Einsum", {"x"}, {"a"}, {}, "first"},
                  {"Einsum", {"a"}, {"b"}},
                  {"Relu", {"b"}, {"c"}, {}, "", "com.example"},
                  {"MaxPool", {"c"}, {"d"}, {{"kernel_shape", Integers{2, 2}}, {"dilations", Integers{1, 2}}}},
                  {"Relu", {"d"}, {"y"}, {{"leak", 0.1F}}},
                  {"Unread", {"x"}, {"z"}}});
    CHECK_THROWS_WITH(blueprint_of(graph),
                      mentions("Einsum: this operator is not supported (node \"first\" and 1 more)") &&
                          mentions("com.example.Relu") && mentions("MaxPool: the attribute dilations") &&
                          mentions("Relu: the attribute \"leak\"") && !mentions("Unread"));
}

TEST_CASE("An open axis is the batch only if its entries stay apart") {
    const onnx::Node across{"Softmax", {"x"}, {"y"}, {{"axis", Index{0}}}};
    CHECK_THROWS_WITH(blueprint_of(graph_of({open_batch, {4}}, {across})), mentions("Softmax") && mentions("--axis"));

    onnx::Graph by_count = graph_of({open_batch, {4}}, {{"Shape", {"x"}, {"n"}, {{"end", Index{1}}}},
                                                        {"Cast", {"n"}, {"count"}, {{"to", Index{1}}}},
                                                        {"Div", {"x", "count"}, {"y"}}});
    CHECK_THROWS_WITH(blueprint_of(by_count), mentions("is not a batch"));

    // With a size, all of it is one sample.
    const Blueprint whole = blueprint_of(graph_of({open_batch, {1}}, {across}), {{"batch", 2}});
    CHECK(whole.input_shape() == Shape{2, 1});
    CHECK(outputs_of(whole, Tensor::from<float>({2, 2, 1}, {3, 3, 0, 200})) == std::vector<float>{0.5, 0.5, 0, 1});
}

TEST_CASE("A slice that only a larger batch would notice is no batch's") {
    const onnx::Node first_ten{"Slice", {"x"}, {"y"}, {{"starts", Integers{0}}, {"ends", Integers{10}}}};
    CHECK_THROWS_WITH(blueprint_of(graph_of({open_batch, {4}}, {first_ten})), mentions("is not a batch"));
}

TEST_CASE("A batch size that is baked into a Reshape is explained") {
    onnx::Graph graph = graph_of({open_batch, {2}, {2}}, {{"Reshape", {"x", "shape"}, {"y"}}});
    graph.initializers["shape"] = integer_list({1, 4});
    CHECK_THROWS_WITH(blueprint_of(graph), mentions("Reshape") && mentions("--axis batch=1"));
    const Tensor x = Tensor::random({3, 2, 2}, 1);
    CHECK(outputs_of(blueprint_of(graph, {{"batch", 1}}), x) == x.to_vector<float>());
    CHECK_THROWS_WITH(blueprint_of(graph_of({open_batch}, {{"Einsum", {"x"}, {"y"}}})), !mentions("--axis"));
}

TEST_CASE("Pooling on which runtimes differ is refused") {
    const onnx::Node pool{
        "MaxPool",
        {"x"},
        {"y"},
        {{"kernel_shape", Integers{2}}, {"strides", Integers{2}}, {"auto_pad", "VALID"}, {"ceil_mode", Index{1}}}};
    CHECK_THROWS_WITH(blueprint_of(graph_of({open_batch, {1}, {5}}, {pool})), mentions("ceil_mode"));
    CHECK(blueprint_of(graph_of({open_batch, {1}, {4}}, {pool})).build(execution()).network.output_shape() ==
          Shape{1, 2});
}

TEST_CASE("Token ids are compared exactly, the padding id too") {
    onnx::Graph graph = graph_of({open_batch, {3}}, {{"Gather", {"table", "x"}, {"rows"}},
                                                     {"Equal", {"x", "id"}, {"is_id"}},
                                                     {"Where", {"is_id", "filling", "rows"}, {"y"}}});
    graph.inputs.front().type = DataType::I64;
    graph.initializers = {{"table", {Tensor::from<float>({2}, {5, 6})}},
                          {"filling", {Tensor::from<float>({1}, {9})}},
                          {"id", integer_list({-1})}};
    CHECK(outputs_of(blueprint_of(graph), Tensor::from<Index>({1, 3}, {1, 0, -1})) == std::vector<float>{6, 5, 9});

    graph.nodes[1] = {"Cast", {"x"}, {"is_id"}, {{"to", Index{1}}}};
    CHECK_THROWS_WITH(blueprint_of(graph), mentions("from token ids to floats"));
    graph.nodes = {{"Equal", {"x", "id"}, {"y"}}};
    graph.initializers["id"] = integer_list({Index{1} << 24U});
    CHECK_THROWS_WITH(blueprint_of(graph), mentions("below 2^24"));
}

TEST_CASE("Layers that read one tensor share it") {
    onnx::Graph graph = graph_of({open_batch, {4}}, {{"Identity", {"w"}, {"copy"}},
                                                     {"Gemm", {"x", "w", "b"}, {"a"}},
                                                     {"Relu", {"a"}, {"h"}},
                                                     {"Gemm", {"h", "w", "b"}, {"y"}}});
    graph.initializers = {{"w", {Tensor::random({4, 4}, 1)}}, {"b", {Tensor::random({4}, 2)}}};
    const auto parameter_count = [&] { return blueprint_of(graph).build(execution()).network.parameter_count(); };
    CHECK(parameter_count() == 20);
    CHECK(blueprint_of(graph).weights.value().tensors.size() == 2);
    const Tensor x = Tensor::random({2, 4}, 3);
    const std::vector<float> expected = outputs_of(blueprint_of(graph), x);

    SECTION("but not a copy of it") {
        graph.nodes.back().inputs[1] = "copy";
        CHECK(outputs_of(blueprint_of(graph), x) == expected);
    }
    SECTION("but not its transpose") { graph.nodes.back().attributes["transB"] = Index{1}; }
    SECTION("but not zeros") { graph.initializers = {{"w", {Tensor::zeros({4, 4})}}, {"b", {Tensor::zeros({4})}}}; }
    CHECK(parameter_count() == 40);
}

TEST_CASE("Tied batch norms keep statistics of their own") {
    onnx::Graph graph = graph_of({open_batch, {2}}, {{"BatchNormalization", {"x", "w", "b", "b", "w"}, {"a"}},
                                                     {"BatchNormalization", {"a", "w", "b", "b", "w"}, {"y"}}});
    graph.initializers = {{"w", {Tensor::from<float>({2}, {1, 2})}}, {"b", {Tensor::random({2}, 1)}}};
    const Model model = blueprint_of(graph).build(execution());
    CHECK(model.network.parameter_count() == 4);
    CHECK(model.network.get_weights().size() == 6);
}

TEST_CASE("Stored masks and bounds are not trained") {
    onnx::Graph graph =
        graph_of({open_batch, {3}},
                 {{"Mul", {"x", "mask"}, {"a"}}, {"Max", {"a", "bounds"}, {"b"}}, {"Mul", {"b", "scale"}, {"y"}}});
    graph.initializers = {{"mask", {Tensor::from<float>({3}, {1, 0, 1})}},
                          {"bounds", {Tensor::random({3}, 1)}},
                          {"scale", {Tensor::from<float>({3}, {1, 1, 1})}}};
    const Model model = blueprint_of(graph).build(execution());
    Names trained;
    for (const LayerDefinition& layer : model.network.graph().layers())
        if (!layer.frozen && (layer.settings.type() == "scale" || layer.settings.type() == "constant"))
            trained.push_back(layer.settings.type());
    CHECK(trained == Names("scale"));
}

TEST_CASE("Open axes beside the batch need sizes") {
    const onnx::Graph graph = graph_of({open_batch, {.name = "sequence"}, {4}}, {{"Relu", {"x"}, {"y"}}});
    CHECK_THROWS_WITH(blueprint_of(graph), mentions("--axis sequence="));
    CHECK_THROWS_WITH(blueprint_of(graph, {{"sequence", 5}, {"sequense", 5}}), mentions("sequense"));
    CHECK_THROWS_WITH(blueprint_of(graph, {{"sequence", -5}}), mentions("-5"));
    CHECK(blueprint_of(graph, {{"sequence", 5}}).input_shape() == Shape{5, 4});
}

TEST_CASE("A batch that is not the first axis becomes that") {
    const onnx::Graph graph = graph_of({{3}, open_batch, {2}}, {{"ReduceMax", {"x"}, {"y"}, {{"axes", Integers{0}}}}});
    const Tensor x = Tensor::from<float>({2, 3, 2}, {1, 6, 2, 5, 3, 4, 0, 0, 9, 0, 0, 7});
    CHECK(outputs_of(blueprint_of(graph), x) == std::vector<float>{3, 6, 9, 7});
}

TEST_CASE("Log-softmax stays finite") {
    const Blueprint blueprint = blueprint_of(graph_of({open_batch, {2}}, {{"LogSoftmax", {"x"}, {"y"}}}));
    CHECK(outputs_of(blueprint, Tensor::from<float>({1, 2}, {1000, -1000})) == std::vector<float>{0, -2000});
}

TEST_CASE("External data are read from the model's folder, and from nowhere else") {
    const TemporaryFolder folder;
    create_directory(folder / "in");
    const Path model = folder / "in/net.onnx";
    onnx::write_graph(model, wide_product(), 0);
    const Tensor x = Tensor::random({2, 32}, 2);
    const std::vector<float> expected = outputs_of(blueprint_of(wide_product()), x);
    CHECK(outputs_of(import_onnx(model), x) == expected);

    const std::string data = folder.read("in/net.onnx.data");
    const auto located_at = [&](const std::string& location) {
        std::string bytes = contents_of(model);
        bytes.replace(bytes.find("net.onnx.data"), location.size(), location);
        return folder.write("in/other.onnx", bytes);
    };
    folder.write("outside.da", data);
    CHECK_THROWS_WITH(import_onnx(located_at("../outside.da")), mentions("only files in the model's folder"));
    CHECK_THROWS_WITH(import_onnx(located_at("/nowhere/data")), mentions("only files in the model's folder"));
    CHECK_THROWS_WITH(import_onnx(located_at("absent.onnx.d")), mentions("keep that file beside the model"));
    create_symlink(folder / "outside.da", folder / "in/net.onnx.link");
    CHECK_THROWS_WITH(import_onnx(located_at("net.onnx.link")), mentions("outside the model's folder"));

    create_directory(folder / "links");
    for (const char* name : {"net.onnx", "net.onnx.data"})
        create_symlink(folder / "in" / name, folder / "links" / name);
    CHECK(outputs_of(import_onnx(folder / "links/net.onnx"), x) == expected);

    // A linked model does not open up all that lies below its folder.
    copy_file(model, folder / "top.onnx");
    create_directory(folder / "other");
    create_symlink(folder / "top.onnx", folder / "other/net.onnx");
    create_symlink(folder / "in/net.onnx.data", folder / "other/net.onnx.data");
    CHECK_THROWS_WITH(import_onnx(folder / "other/net.onnx"), mentions("outside the model's folder"));

    folder.write("in/net.onnx.data", data.substr(1));
    CHECK_THROWS_WITH(import_onnx(model), mentions("truncated"));
}

TEST_CASE("A small file cannot ask for much memory") {
    onnx::Graph graph =
        graph_of({open_batch, {1}}, {{"ConstantOfShape", {"shape"}, {"c"}}, {"Add", {"x", "c"}, {"y"}}});
    graph.initializers["shape"] = integer_list({1, 1'000'000'000});
    CHECK_THROWS_WITH(blueprint_of(graph), mentions("far more constants"));
    graph.initializers["shape"] = integer_list({Index{1} << 62U, Index{1} << 62U});
    CHECK_THROWS_WITH(blueprint_of(graph), mentions("no tensor can be shaped"));
}

TEST_CASE("A truncated or damaged file is refused, or else is a network") {
    const TemporaryFolder folder;
    const std::string bytes = contents_of("tests/reference/onnx/lstm.script.onnx");
    for (size_t length = 0; length < bytes.size(); length += 97)
        CHECK_THROWS_AS(import_onnx(folder.write("cut.onnx", bytes.substr(0, length))), Error);

    std::minstd_rand random(1);  // NOLINT(*-random-generator-seed)
    Index refused = 0;
    for (int trial = 0; trial < 300; ++trial) {
        std::string damaged = bytes;
        damaged[random() % damaged.size()] = static_cast<char>(random());
        try {
            std::ignore = import_onnx(folder.write("damaged.onnx", damaged)).build(execution());
        } catch (const Error&) {
            ++refused;
        }
    }
    CHECK(refused > 0);
}

TEST_CASE("The manual lists every operator that is imported") {
    const std::string page = contents_of("docs/interchange.md");
    for (const auto& translator : onnx::importing::translators())
        if (page.find(fmt::format("`{}`", translator.first)) == std::string::npos) FAIL_CHECK(translator.first);
}

}  // namespace lamina::test
