#include <lamina/operators/activation/activation_op.h>

#include "operators/harness.h"
#include "support/catch.h"
#include "support/compare.h"
#include "support/temporary_folder.h"

#include <fmt/format.h>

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
        layer.host<ActivationOp>(type, ActivationFormula{value, [](auto, auto, auto delta) { return delta; }});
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
    return cases;
}

/// Unlike `predict_all`, also of a network that changes the number of samples.
NamedTensors outputs_of(const Network& network, const Dataset& data) {
    std::vector<TensorView> inputs;
    for (const Dataset::Input& input : data.inputs) inputs.push_back(input.values);
    ForwardPropagation forward(network);
    forward.propagate(inputs);
    NamedTensors outputs;
    for (const std::string& name : network.graph().outputs())
        outputs.push_back({name, Tensor::copy_of(forward.output(outputs.size()), DataType::F32)});
    return outputs;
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

}  // namespace lamina::test
