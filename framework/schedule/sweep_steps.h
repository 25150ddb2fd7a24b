#pragma once

#include <lamina/framework/schedule/schedule.h>

namespace lamina {

/// Gives a step its sweep, and lists what that and the step's producer read and write.
void set_sweep(Step& step, Sweep sweep);

}  // namespace lamina
