#pragma once

#include <lamina/framework/tensor/tensor.h>

namespace lamina {

/// Whether they have a byte in common.
inline bool overlap(const TensorView& a, const TensorView& b) {
    const auto start = [](const TensorView& tensor) { return reinterpret_cast<std::intptr_t>(tensor.data); };
    return !a.empty() && !b.empty() && start(a) < start(b) + b.bytes() && start(b) < start(a) + a.bytes();
}

}  // namespace lamina
