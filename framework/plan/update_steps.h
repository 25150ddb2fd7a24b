#pragma once

#include <lamina/framework/plan/plan_builder.h>

namespace lamina {

class Network;
class Optimizer;

/// Adds the optimizer's sweeps. Where steps can overlap, it cuts them by layers into parts that go aside, and so run as
/// soon as the backward pass is done with those layers.
void plan_update(PlanBuilder& plan, Schedule& schedule, const Optimizer& optimizer, const Network& network);

}  // namespace lamina
