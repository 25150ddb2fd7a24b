#include <lamina/lamina.h>

#include "bench.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <fstream>

namespace lamina::bench {
namespace {

bool depends_on_values(const Network& network) {
    return std::ranges::any_of(network.layers(), [](const Layer& layer) {
        return std::ranges::any_of(layer.operators(), [](const auto& op) {
            return op->backward_reads().inputs || op->backward_reads().output;
        });
    });
}

void time_case(Bench& bench, const std::string& name, Json description) {
    const Index batch_size = description.at("batch_size");
    // Where PyTorch hands back the arriving gradient as the first input's, Lamina is given one tensor for both.
    const bool passes_delta = description.value("passes_delta", false);
    description.erase("batch_size");
    description.erase("passes_delta");
    Function function(Graph::from_JSON(description), bench.execution());

    // The least that the two passes can move: each input, output and delta once, and the inputs again if
    // the gradient depends on them.
    Index bytes = 0;
    std::vector<Tensor> tensors;
    const auto make = [&](const Shape& shape, Index passes = 1) -> TensorView {
        bytes += passes * tensors.emplace_back(bench.tensor(shape)).bytes();
        return tensors.back();
    };
    const TensorView output = make(function.output_shape(batch_size));
    const TensorView output_delta = make(output.shape);
    std::vector<TensorView> inputs;
    std::vector<TensorView> input_deltas;
    for (const Graph::Input& input : function.network().graph().inputs()) {
        inputs.push_back(make(input.shape.batched(batch_size), depends_on_values(function.network()) ? 2 : 1));
        input_deltas.push_back(passes_delta && input_deltas.empty() ? output_delta : make(inputs.back().shape));
    }

    bench.time(name, bytes, [&] {
        function.forward(inputs, output, {}, Mode::Training);
        function.backward(output_delta, input_deltas);
    });
}

}  // namespace

void time_layers(Bench& bench, const std::filesystem::path& cases) {
    const Json descriptions = Json::parse(std::ifstream(cases));
    for (const auto& [name, description] : descriptions.items())
        if (bench.wants(name)) time_case(bench, name, description);
}

}  // namespace lamina::bench
