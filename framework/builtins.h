#pragma once

namespace lamina {

/// Registers the CPU, and the kernel that runs pointwise operators on every device.
void register_framework();

}  // namespace lamina
