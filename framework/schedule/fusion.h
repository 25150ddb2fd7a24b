#pragma once

#include <lamina/framework/schedule/schedule.h>

namespace lamina {

/// Merges steps across kernels and layers:
///
/// 1. a producer with the first sweep that reads its result, as its epilogue;
/// 2. a sweep with the only one that reads its result, which then never reaches memory;
/// 3. sweeps that pass over the same tensor, which is then read once.
void fuse_steps(Schedule& schedule);

}  // namespace lamina
