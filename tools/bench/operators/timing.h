#pragma once

#include <lamina/framework/core/stopwatch.h>
#include <lamina/framework/tensor/tensor.h>

#include <algorithm>
#include <array>
#include <functional>

namespace lamina {

/// The median of five windows of about 20 ms, after warm-up, as for the peer.
inline double milliseconds_of(const std::function<void()>& operation, Device device) {
    const auto window = [&](Index calls) {
        const Stopwatch watch;
        for (Index i = 0; i < calls; ++i) operation();
        synchronize(device);
        return watch.seconds() * 1e3 / static_cast<double>(calls);
    };
    window(2);
    const auto calls = static_cast<Index>(std::max(1.0, 20 / window(3)));
    std::array<double, 5> windows{};
    std::ranges::generate(windows, [&] { return window(calls); });
    std::ranges::sort(windows);
    return windows[windows.size() / 2];
}

}  // namespace lamina
