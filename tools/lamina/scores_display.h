#pragma once

// Scores as tables on standard output.

#include <lamina/serialization/runs/run.h>

namespace lamina::program {

/// By class, with the confusion matrix; or by target.
void print_scores(const Assessment& assessment);

void print_folds(const CrossValidation& result);

}  // namespace lamina::program
