#pragma once

#include <lamina/framework/core/index.h>

namespace lamina {

/// Calls `call(job, i)` for each i below `parts`, which are no more than `threads`: the first on this thread, and each
/// other on a helper that this thread keeps. The call must not throw.
///
/// Unlike OpenMP's threads, helpers suit a machine that has other work. They sleep after a short wait, and the caller
/// does the part of any that has not yet begun.
void run_on_team(int threads, Index parts, const void* job, void (*call)(const void*, Index));

/// To be called beside a library that runs on OpenMP's threads. Those keep their cores busy for milliseconds
/// afterwards, so this thread's next loops use them too.
void note_openmp_call();

}  // namespace lamina
