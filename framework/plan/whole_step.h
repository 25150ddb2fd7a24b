#pragma once

#include <lamina/framework/plan/kernel.h>

#include <functional>
#include <span>

namespace lamina {

class Plan;

/// Runs so many whole steps of a fed plan, from the gather to the update, in place of the plan's own steps.
using WholeSteps = std::function<void(Index count)>;

/// Registered in `Registry<WholeStepKernel>`, for a kind of network that one launch can train.
struct WholeStepKernel {
    /// `nodes` are those of the layers and then of the losses. Empty if the kernel does not suit them.
    WholeSteps (*make)(const Plan& plan, std::span<const Node> nodes, ForwardPropagation& forward);
};

}  // namespace lamina
