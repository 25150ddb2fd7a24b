#pragma once

// The figures of a run as JSON, for logs and checkpoints.

#include <lamina/framework/training/trainer.h>

namespace lamina {

Json to_JSON(const Metrics& metrics);
Json to_JSON(const Progress& epoch);

/// Without the epochs.
Json outcome_to_JSON(const History& history);

Json to_JSON(const History& history);

/// Throws nlohmann's exceptions on anything that `to_JSON` could not have written.
History history_from_JSON(const Json& json);

}  // namespace lamina
