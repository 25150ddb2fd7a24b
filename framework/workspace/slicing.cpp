#include <lamina/framework/objective/criterion.h>
#include <lamina/framework/objective/optimizer.h>
#include <lamina/framework/workspace/back_propagation.h>
#include <lamina/framework/workspace/slicing.h>

#include <algorithm>

namespace lamina {
namespace {

bool can_slice(const Execution& execution, const PlanRequest& request, std::span<const Node> nodes) {
    const BackPropagation* backward = request.backward;
    if (execution.device != Device::Cpu || execution.kernels != Kernels::Auto || execution.precision == Precision::Fp64)
        return false;
    if (!request.feed || !request.loss || !backward || request.portion.whole > 0) return false;
    if (!backward->optimizer() || backward->optimizer()->batch_weight() || backward->scaler() ||
        backward->is_by_sample() || backward->wants_input_deltas())
        return false;

    return std::ranges::none_of(request.loss->losses(), &Loss::divides_by_weights) &&
           std::ranges::all_of(nodes, [](const Node& node) { return node.op->keeps_samples_apart(true); });
}

}  // namespace

Slicing choose_slicing(const Network& network, const PlanRequest& request, std::span<const Node> nodes) {
    if (!can_slice(network.execution(), request, nodes)) return {};

    // The values that a sample leaves for the backward pass: of each layer, about one output and all that is saved.
    Index values = 0;
    for (size_t i = 0; i < nodes.size(); ++i) {
        const bool ends_layer = i + 1 == nodes.size() || nodes[i + 1].layer != nodes[i].layer;
        for (const TensorRef output : std::span(nodes[i].outputs).subspan(ends_layer ? 0 : 1))
            values += divide_up(output->size(), request.batch_size);
    }
    const Index samples = request.batch_size;
    const Index parameters = network.parameter_count();

    // At the least, in cycles. With less, a thread would not earn the time that it takes to meet.
    constexpr Index least_work = 30000;
    const Index work = samples * (parameters / 10 + values);
    Slicing slicing{.workers = std::clamp<Index>(work / least_work, 1, std::min<Index>(request.threads, samples)),
                    .is_random = std::ranges::any_of(nodes, [](const Node& node) { return node.op->is_random(); })};

    // Many parameters are better shared out by each kernel, unless the activations are more still and could
    // stay in cache beside them.
    if (parameters > 4 * few_parameters) return {};
    const Index share = samples / slicing.workers;
    const bool is_even = samples % request.threads == 0 || share >= 8;
    if (!is_even || (parameters > few_parameters && share * values < parameters)) return {};

    // Each further slice costs a pass over the gradients.
    constexpr Index values_in_cache = Index{1} << 17;
    constexpr Index most_slices = 16;
    const Index wanted = share * values / std::max(values_in_cache, 2 * parameters);
    slicing.slices_each = std::clamp<Index>(wanted, 1, std::min(most_slices, share));
    for (const Node& node : nodes)
        slicing.slices_each = std::clamp<Index>(share / node.op->least_slice(), 1, slicing.slices_each);
    constexpr Index most_values = Index{1} << 24;
    if (share / slicing.slices_each * values > most_values) return {};
    return slicing;
}

}  // namespace lamina
