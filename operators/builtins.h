#pragma once

namespace lamina {

/// Registers the layers, activations, losses and optimizers.
void register_operators();

}  // namespace lamina
