#pragma once

// Ctrl-C and requests to terminate.

namespace lamina::program {

/// From now on, those signals only make `is_interrupted` true, and a closed pipe only fails the write.
void defer_interruptions();

bool is_interrupted();

/// If one came, ends the process by it, so that a shell's loop stops too.
void end_if_interrupted();

}  // namespace lamina::program
