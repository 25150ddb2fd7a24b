// Times the forward and backward pass of each case in the JSON files, and prints one JSON line for each.
//
//     layer_operations cpu|cuda fp32|bf16 FILE.json...

#include <lamina/lamina.h>

#include "timing.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <fstream>
#include <iostream>

namespace lamina {
namespace {

bool depends_on_values(const Network& network) {
    return std::ranges::any_of(network.layers(), [](const Layer& layer) {
        return std::ranges::any_of(layer.operators(), [](const auto& op) {
            return op->backward_reads().inputs || op->backward_reads().output;
        });
    });
}

Json time_case(Json description, const Execution& execution) {
    const Index batch_size = description.at("batch_size");
    description.erase("batch_size");
    Function function(Graph::from_JSON(description), execution);

    // The least that the two passes can move: each input, output and delta once, and an input again if
    // the gradient depends on it.
    Index bytes = 0;
    std::vector<Tensor> tensors;
    const auto make = [&](const Shape& shape) -> TensorView {
        const DataType type = resolve(Element::Compute, execution.precision);
        bytes += shape.size() * size_of(type);
        return tensors.emplace_back(Tensor::copy_of(Tensor::random(shape, tensors.size()), type, execution.device));
    };
    std::vector<TensorView> inputs;
    std::vector<TensorView> input_deltas;
    for (const Graph::Input& input : function.network().graph().inputs()) {
        inputs.push_back(make(input.shape.batched(batch_size)));
        input_deltas.push_back(make(inputs.back().shape));
    }
    const TensorView output = make(function.output_shape(batch_size));
    const TensorView output_delta = make(output.shape);

    if (depends_on_values(function.network())) bytes += inputs.front().bytes();

    const auto both_passes = [&] {
        function.forward(inputs, output, {}, Mode::Training);
        function.backward(output_delta, input_deltas);
    };
    return {{"ms", milliseconds_of(both_passes, execution.device)}, {"bytes", bytes}};
}

}  // namespace
}  // namespace lamina

int main(int count, char** words) try {
    using namespace lamina;
    const std::vector<std::string> arguments(words + 1, words + count);
    if (arguments.size() < 3) throw Error("usage: layer_operations cpu|cuda fp32|bf16 FILE.json...");
    const Execution execution{.device = arguments[0] == "cuda" ? Device::Cuda : Device::Cpu,
                              .precision = arguments[1] == "bf16" ? Precision::Bf16 : Precision::Fp32};

    for (const std::string& path : std::span(arguments).subspan(2)) {
        const Json cases = Json::parse(std::ifstream(path));
        for (const auto& [name, description] : cases.items()) {
            Json result{{"name", name}};
            result.update(time_case(description, execution));
            std::cout << result << '\n' << std::flush;
        }
    }
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
