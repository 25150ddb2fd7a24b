#pragma once

#include <lamina/framework/kernel/kernel.h>
#include <lamina/operators/elementwise/loop_op.h>

namespace lamina {

/// Makes the loops of a LoopOp into steps of a plan. This runs them on the host; another device overrides `step_for`.
class LoopKernel : public Kernel {
public:
    using Kernel::Kernel;

    void plan_forward(PlanBuilder& plan) final;
    void plan_backward(PlanBuilder& plan) final;

protected:
    /// The `run` and `scratch` of a step.
    [[nodiscard]] virtual Step step_for(PlanBuilder& plan, const strided::Loop& loop) const;

private:
    void add(PlanBuilder& plan, const strided::Loop& loop) const;
};

void register_loop_kernel();

}  // namespace lamina
