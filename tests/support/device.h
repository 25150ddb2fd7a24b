#pragma once

#include <lamina/framework/core/execution.h>

#include <string>
#include <vector>

namespace lamina::test {

/// The device that this run of the tests is about: `--device cpu|cuda` on their command line.
/// Cases tagged [device] run once for each; the others only for the CPU.
Device device();

/// Strict fp32 on that device, with dead tensors poisoned.
Execution execution();

/// Every choice of kernels and precision that the device offers.
std::vector<Execution> all_executions();

/// Such as "cuda bf16 library", for a failure's message.
std::string describe(const Execution& execution);

}  // namespace lamina::test
