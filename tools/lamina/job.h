#pragma once

// Commands under mpirun, which starts the program once for each rank.

#include <lamina/framework/ranks/ranks.h>

#include <functional>

namespace lamina::program {

/// Runs a command on all the job's ranks. An error that they all meet is thrown only on the first.
void run_together(const std::function<void(Ranks&)>& command);

/// Runs a command that ranks do not share: on the first, while the others have nothing to do.
void run_once(const std::function<void()>& command);

}  // namespace lamina::program
