#pragma once

#include <lamina/framework/core/index.h>

#include <bit>
#include <numeric>

namespace lamina::cuda {

inline constexpr Index warp_size = 32;

/// The most that one thread moves at once; see cuda/device/cell.cuh.
inline constexpr Index cell_bytes = 16;

/// The least one that is no less than `size`.
constexpr Index power_of_two_from(Index size) { return static_cast<Index>(std::bit_ceil(static_cast<size_t>(size))); }

/// Where finding a pixel's sources costs more than reading them, a thread takes that pixel in several samples, as long
/// as the `packs` of all the samples keep the GPU busy. `most` is a power of two.
inline Index samples_for_a_thread(Index samples, Index packs, Index most) {
    constexpr Index enough_packs = 1 << 18;
    return packs < enough_packs ? 1 : std::gcd(samples, most);
}

}  // namespace lamina::cuda
