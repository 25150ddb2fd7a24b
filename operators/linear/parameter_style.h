#pragma once

#include <lamina/framework/tensor/tensor_spec.h>

#include <optional>

namespace lamina {

/// For a layer that hosts several products: the name of one's parameter, and its first values if not the usual ones.
struct ParameterStyle {
    std::string name{};
    std::optional<Initializer> initializer{};
    bool may_be_mask = false;

    [[nodiscard]] TensorSpec applied_to(TensorSpec spec) const {
        if (!name.empty()) spec.name = name;
        spec.initializer = initializer.value_or(spec.initializer);
        spec.may_be_mask = may_be_mask;
        return spec;
    }
};

}  // namespace lamina
