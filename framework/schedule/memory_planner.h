#pragma once

#include <lamina/framework/core/index.h>

#include <span>
#include <vector>

namespace lamina {

/// Memory that is needed from step `first` to step `last`, both included.
struct Lifetime {
    Index bytes = 0;
    Index first = 0;
    Index last = 0;
};

struct MemoryLayout {
    std::vector<Index> offsets;
    Index bytes = 0;
};

/// Aligned offsets such that no two buffers that are alive at once overlap.
MemoryLayout plan_memory(std::span<const Lifetime> buffers, Index alignment);

}  // namespace lamina
