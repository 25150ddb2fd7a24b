#pragma once

#include <lamina/framework/plan/schedule.h>

namespace lamina {

/// Gives a step its sweep, and lists what that and the step's producer read and write.
void set_sweep(Step& step, Sweep sweep);

/// Gives each step that has a sweep its `run`.
void compile_sweeps(Schedule& schedule, Context& context);

}  // namespace lamina
