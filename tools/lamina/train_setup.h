#pragma once

// What `lamina train` makes of its options.

#include <lamina/serialization/runs/run.h>

#include "commands.h"

namespace lamina::program {

/// Throws if the options contradict each other, or if a file that they name cannot or must not be written.
void check_command(const TrainCommand& command);

/// MODEL and --weights, ready for data with other classes if the head may be new.
Blueprint starting_point(const TrainCommand& command);

/// Puts the options into the training block, and returns that.
const TrainingOptions& override_training(Blueprint& blueprint, const TrainCommand& command);

/// Without callbacks.
RunOptions run_options(const TrainCommand& command, Ranks& ranks);

}  // namespace lamina::program
