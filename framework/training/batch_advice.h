#pragma once

#include <lamina/framework/core/error.h>
#include <lamina/framework/plan/plan.h>

namespace lamina {

/// Throws the error that making or placing a plan ended in. If a lack of memory or a limit on sizes caused it, adds the
/// largest batch size, among the powers of two, whose plan does fit.
[[noreturn]] void fail_with_batch_advice(ForwardPropagation& forward, const PlanRequest& request, const Error& error);

}  // namespace lamina
