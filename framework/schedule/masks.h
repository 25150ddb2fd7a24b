#pragma once

#include <lamina/framework/schedule/schedule.h>

namespace lamina {

/// Where a backward sweep reads a result of the forward pass only to ask `y <= 0`, as a ReLU's does, has the forward
/// sweep store the answers as a mask, and the backward one read that. For GPUs.
void keep_signs_as_masks(Schedule& schedule);

}  // namespace lamina
