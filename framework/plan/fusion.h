#pragma once

#include <lamina/framework/plan/schedule.h>

namespace lamina {

/// Merges steps across kernels and layers: a producer with the first sweep that reads its result, and a sweep with the
/// only one that reads its. The merged step takes the later one's place.
void fuse_steps(Schedule& schedule);

}  // namespace lamina
