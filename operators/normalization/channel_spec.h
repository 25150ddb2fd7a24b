#pragma once

#include <lamina/framework/operator/operator.h>

namespace lamina {

/// One wide value for each channel of the operator's input.
inline TensorSpec channel_spec(const Operator& op, std::string name, double initial = 0, bool per_sample = false) {
    return {.name = std::move(name),
            .shape = {op.input_shape().back()},
            .type = Element::Wide,
            .initializer = Initializer::constant(initial),
            .per_sample = per_sample};
}

}  // namespace lamina
