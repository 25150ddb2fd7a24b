#include <lamina/framework/plan/parameter_ranges.h>

#include <algorithm>
#include <utility>

namespace lamina {
namespace {

bool is_tied(const Layer& layer, const Operator& op, size_t position) {
    return std::ranges::any_of(layer.ties(),
                               [&](const Layer::Tie& tie) { return tie.op == &op && tie.position == position; });
}

/// Where a layer's own parameters begin in a group's buffer, if it has any there.
std::optional<Index> first_parameter(const Layer& layer, const TensorView& buffer) {
    const auto begin = reinterpret_cast<std::intptr_t>(buffer.data);
    for (const auto& op : layer.operators())
        for (size_t i = 0; i < op->parameter_specs().size(); ++i)
            if (const Index bytes = reinterpret_cast<std::intptr_t>(op->parameter(i).data) - begin;
                bytes >= 0 && bytes < buffer.bytes() && !is_tied(layer, *op, i))
                return bytes / size_of(buffer.type);
    return std::nullopt;
}

}  // namespace

std::vector<ParameterRange> cut_by_layers(const ParameterStore::Group& group, const Network& network) {
    // Smaller ranges would cost more in launches than they hide.
    const Index least = std::max(Index{1} << 18, group.working.size() / 12);

    std::vector<ParameterRange> ranges;
    std::vector<std::string> layers;
    Index end = group.working.size();
    for (size_t i = network.layers().size(); i-- > 0;) {
        const std::optional<Index> first = first_parameter(network.layers()[i], group.working);
        if (!first) continue;
        layers.push_back(network.layers()[i].name());
        if (*first > 0 && end - *first < least) continue;
        ranges.push_back({*first, end, i, std::exchange(layers, {})});
        end = *first;
    }
    return ranges;
}

}  // namespace lamina
