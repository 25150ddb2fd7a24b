#include <lamina/framework/schedule/memory_planner.h>

#include <algorithm>
#include <functional>
#include <numeric>

namespace lamina {

// Largest first, each into the lowest gap that its contemporaries leave.
MemoryLayout plan_memory(std::span<const Lifetime> buffers, Index alignment) {
    std::vector<size_t> by_size(buffers.size());
    std::iota(by_size.begin(), by_size.end(), 0);
    std::ranges::stable_sort(by_size, std::greater{}, [&](size_t i) { return buffers[i].bytes; });

    MemoryLayout layout{.offsets = std::vector<Index>(buffers.size())};
    std::vector<size_t> by_offset;
    for (const size_t i : by_size) {
        const Lifetime& buffer = buffers[i];
        Index offset = 0;
        for (const size_t other : by_offset) {
            if (buffers[other].last < buffer.first || buffer.last < buffers[other].first) continue;
            if (offset + buffer.bytes <= layout.offsets[other]) break;
            offset = std::max(offset, round_up(layout.offsets[other] + buffers[other].bytes, alignment));
        }
        layout.offsets[i] = offset;
        layout.bytes = std::max(layout.bytes, round_up(offset + buffer.bytes, alignment));
        by_offset.insert(std::ranges::upper_bound(by_offset, offset, {}, [&](size_t j) { return layout.offsets[j]; }),
                         i);
    }
    return layout;
}

}  // namespace lamina
