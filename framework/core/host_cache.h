#pragma once

// What loops on the CPU assume of its caches. Sources for wider vectors must inline these, not define them again.

#include <lamina/framework/core/index.h>

namespace lamina {

inline constexpr Index cache_line = 64;
inline constexpr Index line_floats = cache_line / sizeof(float);

/// Whether so much memory is more than one core's own caches hold.
constexpr bool outgrows_core(Index bytes) { return bytes >= Index{1} << 20; }

/// Whether a pass over so much memory would push its own results out of the caches before anything reads them.
constexpr bool outgrows_caches(Index bytes) { return bytes >= Index{48} << 20; }

/// A stride for rows of so many floats. With an odd number of lines, a column does not crowd a few sets of the cache.
constexpr Index in_odd_lines(Index floats) { return round_up(floats, line_floats) | line_floats; }

[[gnu::always_inline]] inline bool starts_line(const void* memory) {
    return reinterpret_cast<std::uintptr_t>(memory) % cache_line == 0;
}

/// Asks for as many bytes, further on. The processor's own prefetching stalls while it computes.
[[gnu::always_inline]] inline void prefetch_after(const void* memory, Index bytes, Index distance) {
#pragma GCC unroll 16
    for (Index done = 0; done + cache_line <= bytes; done += cache_line)
        __builtin_prefetch(static_cast<const char*>(memory) + distance + done);
}

}  // namespace lamina
