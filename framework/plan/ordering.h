#pragma once

#include <lamina/framework/plan/step.h>

namespace lamina {

/// For each step, the earlier ones that it must directly wait for. The tensors must have their addresses.
///
/// Every step waits for the last one before it that is not aside, and for the aside steps whose memory it contests.
/// Where the phases begin again, it waits for all.
std::vector<std::vector<size_t>> find_predecessors(std::span<const Step> steps);

}  // namespace lamina
