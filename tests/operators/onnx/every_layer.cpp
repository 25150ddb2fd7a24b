#include <lamina/operators/activation/activation_op.h>

#include "operators/harness.h"
#include "support/catch.h"
#include "support/compare.h"
#include "support/temporary_folder.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

namespace lamina::test {
namespace {

/// A user's own layer, whose formula has every operation.
struct Curve {
    static constexpr auto type = "curve";
    static void fields(Fields& /*fields*/) {}
    static void build(Layer& layer) {
        const auto value = [](const Symbol& x) {
            return where(x <= 0.5, x * tanh(log1p(exp(x))) - expm1(-abs(x)), where(x < 1, erf(x), log(x) / sqrt(x)));
        };
        layer.host<ActivationOp>(type, ActivationFormula{value, [](auto&, auto&, auto& delta) { return delta; }});
    }
};

/// The operators' cases hold every registered layer. These add what only ONNX makes special.
std::vector<Case> onnx_cases() {
    std::vector<Case> cases = all_cases();
    const Conv2d convolution{.filters = 4, .kernel = 3, .padding = 1};
    const std::vector<LayerDefinition> after_convolutions{
        Curve{},
        Dense{.units = 3, .activation = "softmax"},
        PRelu{},
        PRelu{.slopes = PRelu::Slopes::Channel},
        PRelu{.slopes = PRelu::Slopes::Element},
        Threshold{},
        Scaling{.offset = {1, 2, 3, 4}, .scale = {4, 3, 2, 1}},
        Bounding{.lower = {-1, 0, -0.5, 0.1}, .upper = 0.2},
        LayerNorm{},
        Transpose{.axes = {1, 2, 0}, .activation = "softmax"},
        Slice{.index = 1},
        Narrow{.axis = 2, .start = 1, .count = 2, .step = 2},
        LogSoftmax{.activation = "exp"},
        Flatten{},
        Resize{.size = {7, 4}},
        AdaptivePool2d{.size = {2, 4}},
        ShapeToBatch{.tile = 4},
    };
    for (const LayerDefinition& layer : after_convolutions)
        cases.push_back({layer.settings.type() + " after a convolution", {{5, 6, 2}, {convolution, layer}}});
    for (const PoolMethod method : {PoolMethod::Max, PoolMethod::Average}) {
        Graph graph({2}, {Embedding{.vocabulary = 1, .features = 4}});
        const std::string states = graph.add(Gru{.units = 3, .bidirectional = true, .return_sequences = true},
                                             {"embedding_0", "embedding_0:lengths"});
        graph.add(GlobalPool{.method = method}, {states, "embedding_0:lengths"});
        cases.push_back({"a classifier of texts that may be empty", graph, 30});
    }
    return cases;
}

/// Unlike `predict_all`, also of a network that changes the number of samples.
NamedTensors outputs_of(const Network& network, const Dataset& data) {
    std::vector<TensorView> inputs;
    inputs.reserve(data.inputs.size());
    for (const Dataset::Input& input : data.inputs) inputs.push_back(input.values);
    ForwardPropagation forward(network);
    forward.propagate(inputs);
    NamedTensors outputs;
    for (const std::string& name : network.graph().outputs())
        outputs.push_back({name, Tensor::copy_of(forward.output(outputs.size()), DataType::F32)});
    return outputs;
}

/// Whether the case has one of the layers that the import refuses, as docs/interchange.md lists them.
bool goes_one_way(const Case& test) {
    return std::ranges::any_of(test.graph.layers(), [](const LayerDefinition& layer) {
        const std::string& type = layer.settings.type();
        const std::string& last = layer.from.back();
        return type == ShapeToBatch::type || type == BatchToShape::type || last.ends_with(":winners") ||
               (type == Attention::type && last.ends_with(":lengths"));
    });
}

/// Where tests/interchange has asked for the files, to give them to ONNX's checker and to ONNX Runtime.
Path folder_or(const TemporaryFolder& temporary) {
    const char* const wanted = std::getenv("LAMINA_ONNX_CASES");  // NOLINT(concurrency-mt-unsafe)
    return wanted ? Path(wanted) : temporary.path();
}

}  // namespace

TEST_CASE("Every layer is exported to ONNX", "[onnx]") {
    const TemporaryFolder temporary;
    for (Index number = 0; const Case& test : onnx_cases()) {
        INFO(test.name);
        const Path file = folder_or(temporary) / fmt::format("{}.onnx", number++);
        const Trial trial(test);
        CHECK_NOTHROW(export_onnx(file, trial.network));

        NamedTensors values = outputs_of(trial.network, trial.data);
        for (size_t input = 0; input < trial.data.inputs.size(); ++input)
            values.push_back({test.graph.inputs()[input].name, trial.data.inputs[input].values});
        write_safetensors(Path(file).replace_extension(".safetensors"), {values, {{"name", test.name}}});
    }
}

TEST_CASE("Layers come back from ONNX with the same predictions", "[onnx]") {
    const TemporaryFolder folder;
    for (const Case& test : onnx_cases()) {
        INFO(test.name);
        if (goes_one_way(test)) continue;
        const Trial trial(test);
        export_onnx(folder / "net.onnx", trial.network);
        NamedTensors results;
        CHECK_NOTHROW(results =
                          outputs_of(load_model(folder / "net.onnx", trial.network.execution()).network, trial.data));
        const NamedTensors expected = outputs_of(trial.network, trial.data);
        for (const auto& [name, actual] : results) {
            CHECK(actual.shape == named(expected, name).shape);
            CHECK(relative_error(actual, named(expected, name)) <= tolerance(Precision::Fp32));
        }
    }
}

}  // namespace lamina::test
