#pragma once

#include <lamina/framework/kernel/kernel.h>
#include <lamina/framework/network/network.h>

namespace lamina {

/// After the kernels' backward steps: adds the gradient of each tied parameter to its owner's.
void add_tied_gradients(PlanBuilder& plan, const Network& network, std::span<const std::unique_ptr<Kernel>> kernels);

}  // namespace lamina
