#pragma once

#include <lamina/framework/network/network.h>

namespace lamina {

class Criterion;

/// Laid out like a group of parameters: 0 for those of layers that lead to no loss, and 1 for the others. Empty if it
/// would hold no 0. Without a criterion, every output counts as having a loss.
Tensor mask_of_idle_layers(const Network& network, const Criterion* criterion, size_t group);

}  // namespace lamina
