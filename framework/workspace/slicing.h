#pragma once

#include <lamina/framework/workspace/plan.h>

namespace lamina {

/// So many fit in the cache of one core.
inline constexpr Index few_parameters = Index{1} << 17;

/// How the CPU's threads divide a training batch.
struct Slicing {
    Index workers = 1;
    Index slices_each = 1;
    bool is_random = false;
};

/// One slice in all if the samples depend on each other, or if adding up the gradients would cost more than slices
/// save.
Slicing choose_slicing(const Network& network, const PlanRequest& request, std::span<const Node> nodes);

}  // namespace lamina
