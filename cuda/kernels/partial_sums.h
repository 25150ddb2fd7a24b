#pragma once

#include <lamina/framework/kernel/plan_builder.h>

namespace lamina::cuda {

/// Adds the step that sums the rows which the blocks of a kernel wrote, in a fixed order.
inline void plan_sum_of_gradients(PlanBuilder& plan, TensorRef partial_sums, TensorRef gradient) {
    Sweep adding = Sweep::over(*partial_sums);
    adding.store_channels(gradient, sum(Symbol::element(partial_sums)));
    plan.add("sum of gradients", adding);
}

}  // namespace lamina::cuda
