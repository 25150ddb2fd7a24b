#pragma once

#include <lamina/framework/schedule/producer.h>

#include <algorithm>

namespace lamina::cuda {

/// Whether a producer that starts early may read the parameters at once. They are up to date when a step in line before
/// it has started. Fusion moves steps, so this is asked of the final schedule.
inline bool weights_are_ready_for(const Producer& producer, const Schedule& schedule) {
    const auto first = std::ranges::find(schedule.steps(), false, &Step::is_aside);
    const auto is_own = [&](const Step& step) { return step.producer.get() == &producer; };
    return first != schedule.steps().end() && std::any_of(first + 1, schedule.steps().end(), is_own);
}

}  // namespace lamina::cuda
