#pragma once

namespace lamina {

/// Registers the kernel that runs a chain of pointwise operators as sweeps, on any device.
void register_pointwise_kernel();

}  // namespace lamina
