#pragma once

#include <lamina/framework/schedule/step.h>

namespace lamina {

/// For each step, the earlier ones that it must directly wait for. The tensors must have their addresses.
///
/// The steps that are not aside form a line. Between an aside step and any other there is an order only if they contest
/// some memory, or if the aside step comes after one in line that serves the same layer. Where the phases begin again,
/// all that went before has ended.
std::vector<std::vector<size_t>> find_predecessors(std::span<const Step> steps);

}  // namespace lamina
