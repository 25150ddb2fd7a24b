#pragma once

namespace lamina {

/// Registers the CPU's collective, which leaves the sums to `Ranks::sum`.
void register_host_collective();

}  // namespace lamina
