#include <lamina/framework/tensor/arithmetic.h>
#include <lamina/framework/training/criterion.h>
#include <lamina/framework/training/idle_layers.h>

#include <unordered_set>

namespace lamina {
namespace {

/// For each of the graph's values.
std::vector<bool> reached_by_gradients(const Graph& graph, const Criterion* criterion) {
    const size_t inputs = graph.inputs().size();
    std::vector<bool> reached(inputs + graph.layers().size());
    const Names outputs = graph.outputs();
    for (size_t i = 0; i < outputs.size(); ++i)
        if (!criterion || criterion->loss_of(i)) reached[graph.value_index(outputs[i])] = true;

    for (size_t i = graph.layers().size(); i-- > 0;)
        for (const std::string& name : graph.layers()[i].from)
            if (const Graph::Source source = graph.source(name); reached[inputs + i] && source.output.empty())
                reached[source.value] = true;
    return reached;
}

}  // namespace

Tensor mask_of_idle_layers(const Network& network, const Criterion* criterion, const ParameterStore::Group& group) {
    const std::vector<bool> reached = reached_by_gradients(network.graph(), criterion);
    const auto start = reinterpret_cast<std::intptr_t>(group.working.data);

    Tensor mask;
    const auto leave_out = [&](const TensorView& parameter) {
        const Index bytes_before = reinterpret_cast<std::intptr_t>(parameter.data) - start;
        if (bytes_before < 0 || bytes_before >= group.working.bytes()) return;
        if (mask.empty()) fill(mask = Tensor::uninitialized_like(group.master), 1);
        fill(mask.slice(bytes_before / size_of(parameter.type), parameter.size()), 0);
    };
    const auto for_each_parameter = [&](bool is_reached, const auto& action) {
        for (size_t layer = 0; layer < network.layers().size(); ++layer) {
            if (reached[network.graph().inputs().size() + layer] != is_reached) continue;
            for (const auto& op : network.layers()[layer].operators())
                for (size_t i = 0; i < op->parameter_specs().size(); ++i) action(op->parameter(i));
        }
    };

    // A tied parameter learns if any of its layers does.
    std::unordered_set<const void*> learning;
    for_each_parameter(true, [&](const TensorView& parameter) { learning.insert(parameter.data); });
    for_each_parameter(false, [&](const TensorView& parameter) {
        if (!learning.contains(parameter.data)) leave_out(parameter);
    });
    if (!mask.empty()) synchronize(mask.device);
    return mask;
}

}  // namespace lamina
