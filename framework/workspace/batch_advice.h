#pragma once

#include <lamina/framework/core/error.h>
#include <lamina/framework/workspace/plan.h>

namespace lamina {

/// Throws the error that making or placing a plan ended in, with the largest batch size, among the powers of two, whose
/// plan does fit.
[[noreturn]] void fail_with_batch_advice(ForwardPropagation& forward, const PlanRequest& request,
                                         const TooLarge& error);

}  // namespace lamina
