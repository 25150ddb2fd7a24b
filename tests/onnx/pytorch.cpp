// What PyTorch's exporters write. tests/reference/make_onnx.py makes the files.

#include <lamina/lamina.h>

#include "support/catch.h"
#include "support/compare.h"
#include "support/device.h"
#include "support/temporary_folder.h"

#include <fmt/ranges.h>

namespace lamina::test {
namespace {

const Path exports = "tests/reference/onnx";

std::vector<Path> exports_of(const std::string& name) {
    std::vector<Path> paths;
    for (const auto& entry : std::filesystem::directory_iterator(exports))
        if (entry.path().extension() == ".onnx" && entry.path().filename().string().starts_with(name))
            paths.push_back(entry.path());
    REQUIRE(!paths.empty());
    return paths;
}

NamedTensors example_for(const Path& model) {
    return read_safetensors(exports / (model.stem().stem().string() + ".safetensors")).tensors;
}

/// Such as "conv2d+relu flatten dense".
std::string outline(const Network& network) {
    std::vector<std::string> words;
    for (const LayerDefinition& layer : network.graph().layers())
        words.push_back(layer.settings.type() + (layer.activation.empty() ? "" : "+" + layer.activation));
    return fmt::format("{}", fmt::join(words, " "));
}

}  // namespace

TEST_CASE("PyTorch's exports give its outputs at any batch size", "[device]") {
    for (const Path& path : exports_of("")) {
        CAPTURE(path);
        const NamedTensors example = example_for(path);
        const Model model = load_model(path, execution());
        CHECK(model.network.graph().inputs().front().name == "x");
        CHECK(model.network.graph().inputs().front().shape == named(example, "x").shape.without_first());
        CHECK(model.network.graph().outputs() == Names("y"));
        CHECK(model.network.output_shape() == named(example, "y").shape.without_first());
        ForwardPropagation forward(model.network);
        CHECK(relative_error(forward.predict(named(example, "x")), named(example, "y")) < 1e-5);
    }
}

TEST_CASE("Each way of exporting gives the layers that one would write") {
    const std::string feed_forward = "layer_norm dense+gelu dense add";
    const std::string convnext_block = "conv2d layer_norm dense+gelu dense scale add";
    const std::string excitation = "global_pool reshape conv2d+relu conv2d+hard_sigmoid multiply";
    const std::string branch = "conv2d+relu conv2d conv2d+relu concat reshape transpose reshape";
    const std::string halving = "conv2d conv2d+relu " + branch;
    const std::map<std::string, std::vector<std::string>> outlines{
        {"plain",
         {"transpose conv2d group_norm+silu resize conv2d+relu6 pool2d",
          "flatten dense layer_norm+gelu dense log_softmax"}},
        {"lstm", {"lstm dense"}},
        {"gru", {"embedding gru dense"}},
        {"rnn.script", {"rnn global_pool dense"}},
        {"encoder",
         {"embedding unscaling position_embedding",
          "attention add layer_norm dense+relu dense add layer_norm global_pool dense"}},
        {"causal", {"embedding unscaling position_embedding layer_norm attention add", feed_forward, "dense"}},
        {"written_out", {"attention add attention+gelu_tanh"}},
        {"vit",
         {"transpose conv2d constant flatten concat reshape position_embedding layer_norm attention add", feed_forward,
          "layer_norm slice dense"}},
        {"convnext", {"transpose conv2d layer_norm", convnext_block, convnext_block, "global_pool layer_norm dense"}},
        {"mobilenet_v3",
         {"transpose conv2d+hard_swish conv2d+relu", excitation, "conv2d conv2d+hard_swish conv2d+hard_swish",
          excitation, "conv2d add conv2d+hard_swish global_pool dense+hard_swish dense"}},
        {"shufflenet",
         {"transpose conv2d+relu pool2d", halving, "narrow narrow", branch, halving, halving,
          "conv2d+relu flatten dense"}}};
    for (const auto& [name, expected] : outlines)
        for (const Path& path : exports_of(name)) {
            CAPTURE(path);
            CHECK(outline(load_model(path, execution()).network) == fmt::format("{}", fmt::join(expected, " ")));
        }
}

TEST_CASE("An imported network learns, and is saved as any other", "[device]") {
    const TemporaryFolder folder;
    for (const char* name : {"convnext.dynamo", "vit.script", "padded.dynamo", "lstm.dynamo1"}) {
        CAPTURE(name);
        const Path path = exports / (name + std::string(".onnx"));
        Model model = load_model(path, execution());
        const Tensor x = named(example_for(path), "x");
        const Dataset data(x, Tensor::from<std::int32_t>({3}, {2, 0, 1}));
        const double before = evaluate(model.network, CrossEntropy{}, data).loss;
        Trainer(model.network, {.loss = CrossEntropy{}, .optimizer = Adam{.learning_rate = 0.02}, .epochs = 30})
            .fit(data);
        CHECK(evaluate(model.network, CrossEntropy{}, data).loss < before / 4);

        save_model(folder / "tuned.safetensors", model);
        const Model loaded = load_model(folder / "tuned.safetensors", execution());
        CHECK(relative_error(predict(loaded.network, data), predict(model.network, data)) < 1e-6);
    }
}

TEST_CASE("Parameters keep PyTorch's names where the file has them") {
    for (const Path& path : exports_of("convnext")) {
        const NamedTensors weights = load_model(path, execution()).network.get_weights();
        CHECK(named(weights, "features.1.0.block.3.weight").shape == Shape{32, 8});
    }
}

TEST_CASE("A channels-first network is adapted to pictures") {
    const Path path = exports / "plain.dynamo.onnx";
    Blueprint blueprint = load_blueprint(path);
    adapt_to_pictures(blueprint);
    const Model model = blueprint.build(execution());
    CHECK(outline(model.network).starts_with("conv2d"));
    const NamedTensors example = example_for(path);
    const Tensor pictures = permuted(named(example, "x"), std::vector<size_t>{0, 2, 3, 1});
    CHECK(relative_error(ForwardPropagation(model.network).predict(pictures), named(example, "y")) < 1e-5);
}

}  // namespace lamina::test
