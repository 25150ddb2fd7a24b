#pragma once

#include <lamina/framework/core/index.h>

#include <bit>

namespace lamina::cuda {

inline constexpr Index warp_size = 32;

/// The most that one thread moves at once; see cuda/device/cell.cuh.
inline constexpr Index cell_bytes = 16;

/// The least one that is no less than `size`.
constexpr Index power_of_two_from(Index size) { return static_cast<Index>(std::bit_ceil(static_cast<size_t>(size))); }

}  // namespace lamina::cuda
