#pragma once

#include <lamina/framework/core/definition.h>

namespace lamina {

/// Takes the network's output as logits along its last axis, and class numbers as targets.
struct CrossEntropy {
    static constexpr auto type = "cross_entropy";
    static void fields(Fields& /*fields*/) {}
    static void build(Loss& loss);
};

struct MeanSquaredError {
    static constexpr auto type = "mse";
    static void fields(Fields& /*fields*/) {}
    static void build(Loss& loss);
};

void register_builtin_losses();

}  // namespace lamina
