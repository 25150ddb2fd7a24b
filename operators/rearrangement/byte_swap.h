#pragma once

#include <lamina/framework/core/index.h>

namespace lamina {

/// An exchange of `count` runs of bytes, which start `pitch` apart on both sides.
struct ByteSwap {
    std::byte* a;
    std::byte* b;
    Index bytes;
    Index count = 1;
    Index pitch = 0;
};

/// How a device other than the host carries one out. Registered under the device's name.
struct ByteSwapKernel {
    void (*run)(const ByteSwap&);
};

}  // namespace lamina
