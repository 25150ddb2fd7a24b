#include <lamina/framework/objective/criterion.h>
#include <lamina/framework/objective/idle_layers.h>
#include <lamina/framework/tensor/arithmetic.h>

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

Tensor mask_of_idle_layers(const Network& network, const Criterion* criterion, size_t group) {
    const std::vector<bool> reached = reached_by_gradients(network.graph(), criterion);
    const ParameterStore& store = network.store();

    // A tied parameter learns if any of its layers does.
    std::unordered_set<Index> learning;
    for (const ParameterStore::Entry& entry : store.entries())
        if (entry.is_in(group) && reached[network.graph().inputs().size() + entry.layer]) learning.insert(entry.offset);

    Tensor mask;
    for (const ParameterStore::Entry& entry : store.entries()) {
        if (!entry.is_in(group) || learning.contains(entry.offset)) continue;
        if (mask.empty()) fill(mask = Tensor::uninitialized_like(store.groups()[group].master), 1);
        fill(mask.slice(entry.offset, entry.spec.shape.size()), 0);
    }
    if (!mask.empty()) synchronize(mask.device);
    return mask;
}

}  // namespace lamina
