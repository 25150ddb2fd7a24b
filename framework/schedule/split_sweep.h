#pragma once

#include <lamina/framework/formula/sweep.h>
#include <lamina/framework/schedule/schedule.h>

#include <optional>

namespace lamina {

/// A sweep whose formulas use `sum_over_ranks`, cut in two where the ranks must meet.
struct SplitSweep {
    Sweep before;  ///< Passes over the elements, and stores this rank's terms.
    Tensor terms;  ///< To be summed over the ranks. It keeps all that the halves hand over alive.
    Sweep after;   ///< The formulas for each channel. Where sums over ranks were nested, it still has the outer ones.
};

/// Nothing if the sweep has no sum over ranks.
std::optional<SplitSweep> split_at_ranks(const Sweep& sweep, Schedule& schedule, const Execution& execution);

}  // namespace lamina
