#include <lamina/framework/core/fail.h>
#include <lamina/framework/network/saved_tensors.h>
#include <lamina/framework/tensor/transpose.h>

#include <algorithm>

namespace lamina {
namespace {

using Entry = ParameterStore::Entry;

Shape saved_shape(const TensorSpec& spec) {
    std::vector<Index> extents(spec.shape.begin(), spec.shape.end());
    for (size_t axis = 0; axis < spec.saved_axes.size(); ++axis) extents[axis] = spec.shape[spec.saved_axes[axis]];
    return Shape(extents);
}

/// PyTorch lists a tied parameter under each of its names, and safetensors keeps any one of them.
NamedTensors under_owners_names(NamedTensors weights, const std::vector<Entry>& entries) {
    for (const Entry& entry : entries) {
        if (!entry.owner) continue;
        const auto alias = std::ranges::find(weights, entry.name, &NamedTensor::name);
        if (alias == weights.end()) continue;
        const std::string& name = entries[*entry.owner].name;
        const auto owner = std::ranges::find(weights, name, &NamedTensor::name);
        if (owner == weights.end())
            alias->name = name;
        else if (owner->tensor.to_vector<float>() == alias->tensor.to_vector<float>())
            weights.erase(alias);
        else
            fail("the weights do not fit the network: '{}' is tied to '{}', but has other values", entry.name, name);
    }
    return weights;
}

std::map<std::string, Tensor> matched(const NamedTensors& weights, const std::vector<SavedTensor>& entries) {
    std::vector<std::string> faults;
    std::map<std::string, Tensor> unclaimed;
    for (const auto& [name, tensor] : weights)
        if (!unclaimed.emplace(name, tensor).second) faults.push_back(fmt::format("'{}' is given twice", name));

    std::map<std::string, Tensor> claimed;
    for (const SavedTensor& entry : entries) {
        auto found = unclaimed.extract(entry.name);
        if (!found) {
            faults.push_back(fmt::format("'{}' is missing", entry.name));
            continue;
        }
        const Tensor& tensor = claimed.insert(std::move(found)).position->second;
        if (tensor.shape != entry.shape)
            faults.push_back(fmt::format("'{}' is shaped {} instead of {}", entry.name, to_string(tensor.shape),
                                         to_string(entry.shape)));
        else if (!is_floating(tensor.type))
            faults.push_back(fmt::format("'{}' holds {} instead of floats", entry.name, to_string(tensor.type)));
    }
    for (const auto& [name, tensor] : unclaimed) faults.push_back(fmt::format("'{}' is unexpected", name));
    if (!faults.empty()) fail("the weights do not fit the network: {}", join(faults));
    return claimed;
}

}  // namespace

void SavedTensor::for_each_part(const TensorView& tensor,
                                const std::function<void(const Entry&, const TensorView&)>& action) const {
    const TensorView flat = tensor.reshaped({tensor.size()});
    for (Index first = 0; const Entry* entry : parts) {
        action(*entry, flat.slice(first, entry->spec.shape.size()).reshaped(saved_shape(entry->spec)));
        first += entry->spec.shape.size();
    }
}

std::vector<SavedTensor> saved_tensors(const std::vector<Entry>& entries) {
    std::vector<SavedTensor> tensors;
    std::map<std::string, size_t> places;
    for (const Entry& entry : entries) {
        if (entry.owner) continue;
        const Shape shape = saved_shape(entry.spec);
        const auto [place, is_new] = places.emplace(entry.name, tensors.size());
        if (is_new) tensors.push_back({entry.name, shape, {}});
        SavedTensor& tensor = tensors[place->second];
        if (!is_new) tensor.shape = shape.without_first().batched(tensor.shape[0] + shape[0]);
        tensor.parts.push_back(&entry);
    }
    return tensors;
}

void copy_as_saved(const TensorView& values, const TensorView& saved, const TensorSpec& spec) {
    if (spec.saved_axes.empty())
        copy(values, saved);
    else if (values.device == Device::Cpu && values.type == saved.type)
        transpose_to(saved, values, spec.saved_axes);
    else
        transpose_to(saved, Tensor::copy_of(values, saved.type), spec.saved_axes);
}

Tensor as_in_memory(const TensorView& saved, const TensorSpec& spec) {
    std::vector<size_t> axes(spec.saved_axes.size());
    for (size_t axis = 0; axis < axes.size(); ++axis) axes[spec.saved_axes[axis]] = axis;
    return axes.empty() ? Tensor(saved, nullptr) : permuted(saved, axes);
}

std::map<std::string, Tensor> match_weights(const NamedTensors& weights, const std::vector<Entry>& entries,
                                            const std::vector<SavedTensor>& tensors) {
    return matched(under_owners_names(weights, entries), tensors);
}

}  // namespace lamina
