#include <lamina/serialization/onnx/import/ties.h>

namespace lamina::onnx::importing {

std::string Ties::add(const Holder& layer) {
    for (const auto& named : layer.weights) {
        const auto earlier = first_holders_.find(named.second.origin);
        if (earlier != first_holders_.end() && can_share(untied_.at(earlier->second), layer))
            return owners_[layer.name] = earlier->second;
    }
    for (const auto& named : layer.weights)
        if (!named.second.origin.empty()) first_holders_.try_emplace(named.second.origin, layer.name);
    untied_.emplace(layer.name, layer);
    return "";
}

std::string Ties::owner_of(const std::string& name) const { return owners_.contains(name) ? owners_.at(name) : name; }

bool Ties::gives(const std::string& owner, const std::string& tensor) const {
    const bool is_state = tensor.starts_with("running_");  // Each batch norm keeps its own statistics.
    return !is_state && untied_.contains(owner) && untied_.at(owner).weights.contains(tensor);
}

bool Ties::can_share(const Holder& earlier, const Holder& later) {
    // Exporters also merge tensors that are merely equal, as the zeros and ones of untrained layers are.
    bool is_learned = false;
    for (const auto& [parameter, weight] : later.weights) {
        const auto other = earlier.weights.find(parameter);
        if (other == earlier.weights.end()) continue;
        if (other->second.origin != weight.origin || !constants_.are_equal(other->second, weight)) return false;
        is_learned = is_learned || !Constants::is_uniform(weight);
    }
    if (!is_learned) return false;

    try {
        Layer(later.definition, later.inputs).tie_to(Layer(earlier.definition, earlier.inputs));
        return true;
    } catch (const Error&) {
        return false;  // They lay out their parameters differently.
    }
}

}  // namespace lamina::onnx::importing
