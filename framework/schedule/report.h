#pragma once

#include <lamina/framework/core/index.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace lamina {

/// The parts of a step, in order.
enum class Phase : std::uint8_t { Gather, Forward, Loss, Backward, Update };

std::string_view to_string(Phase phase);

/// What a plan decided.
struct PlanReport {
    struct Step {
        Phase phase;
        std::vector<std::string> layers;  ///< Several when fused; none if it serves the whole network.
        std::string kernel;
        double milliseconds = 0;  ///< If profiled.
    };

    std::vector<Step> steps{};
    Index arena_bytes = 0;      ///< Activations, deltas and scratch.
    Index parameter_bytes = 0;  ///< Parameters and state; for training, also gradients and the optimizer's state.
};

}  // namespace lamina
