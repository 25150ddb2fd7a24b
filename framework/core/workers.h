#pragma once

#include <lamina/framework/core/index.h>

#include <functional>

namespace lamina {

/// Calls `job(i)` for each i below `count`, on up to `threads` threads. Unlike `parallel_for`, it suits jobs of uneven
/// length that wait for files or throw. A failure ends it early, with the exception of the least i.
void share_out(Index count, int threads, const std::function<void(Index)>& job);

}  // namespace lamina
