#include <lamina/framework/objective/parameter_ranges.h>

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

namespace lamina {

std::vector<ParameterRange> cut_by_layers(const Network& network, size_t group) {
    // Where each layer's own parameters begin, from the last layer to the first.
    std::map<size_t, Index, std::greater<>> firsts;
    for (const ParameterStore::Entry& entry : network.store().entries())
        if (entry.is_in(group) && !entry.owner) firsts.try_emplace(entry.layer, entry.offset);

    Index end = network.store().groups()[group].working.size();
    // Smaller ranges would cost more in launches than they hide.
    const Index least = std::max(Index{1} << 18, end / 12);
    std::vector<ParameterRange> ranges;
    std::vector<std::string> layers;
    for (const auto& [layer, first] : firsts) {
        layers.push_back(network.layers()[layer].name());
        if (first > 0 && end - first < least) continue;
        ranges.push_back({first, end, layer, std::exchange(layers, {})});
        end = first;
    }
    return ranges;
}

}  // namespace lamina
