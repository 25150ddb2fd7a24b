#pragma once

#include <lamina/framework/kernel/kernel.h>

#include <algorithm>

namespace lamina::cpu {

/// Planning lists every pixel of the batch, before it is known whether the step fits in memory.
inline bool can_list_pixels(const Node& node) {
    constexpr Index most_pixels = Index{1} << 25U;
    return std::max(node.input()->rows(), node.output()->rows()) <= most_pixels;
}

void register_convolution();
void register_max_pool();

}  // namespace lamina::cpu
