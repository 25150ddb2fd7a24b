#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

namespace lamina {

using Index = std::ptrdiff_t;
using std::size_t;

/// The most elements in one tensor of a step. Kernels may therefore index with 32 bits.
inline constexpr Index max_elements = std::numeric_limits<std::int32_t>::max();

constexpr Index divide_up(Index count, Index divisor) { return (count + divisor - 1) / divisor; }
constexpr Index round_up(Index count, Index multiple) { return divide_up(count, multiple) * multiple; }

}  // namespace lamina
