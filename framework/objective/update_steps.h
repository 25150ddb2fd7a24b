#pragma once

#include <lamina/framework/kernel/plan_builder.h>

namespace lamina {

class Network;
class Optimizer;

/// Adds the optimizer's sweeps, cut by layers where it can. On the GPU the parts go aside, and so run as soon as the
/// backward pass is done with their layers.
void plan_update(PlanBuilder& plan, Schedule& schedule, const Optimizer& optimizer, const Network& network);

}  // namespace lamina
