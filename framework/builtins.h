#pragma once

namespace lamina {

/// Registers the CPU with its collective, and the kernel that runs pointwise operators on every device.
void register_framework();

}  // namespace lamina
