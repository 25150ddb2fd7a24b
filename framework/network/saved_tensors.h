#pragma once

// Parameters and state as files have them: named and laid out as in PyTorch.

#include <lamina/framework/network/parameter_store.h>

#include <functional>
#include <map>

namespace lamina {

/// A tensor in a file, and the entries that make it up.
struct SavedTensor {
    std::string name;
    Shape shape;
    std::vector<const ParameterStore::Entry*> parts;

    /// Calls `action` with each entry, and its part of `tensor`.
    void for_each_part(const TensorView& tensor,
                       const std::function<void(const ParameterStore::Entry&, const TensorView&)>& action) const;
};

std::vector<SavedTensor> saved_tensors(const std::vector<ParameterStore::Entry>& entries);

// Between the order of the axes in memory and that in files.
void copy_as_saved(const TensorView& values, const TensorView& saved, const TensorSpec& spec);
Tensor as_in_memory(const TensorView& saved, const TensorSpec& spec);

/// The weights under the names of `tensors`. Throws one error that names all that are missing, unexpected or misshapen.
std::map<std::string, Tensor> match_weights(const NamedTensors& weights,
                                            const std::vector<ParameterStore::Entry>& entries,
                                            const std::vector<SavedTensor>& tensors);

}  // namespace lamina
