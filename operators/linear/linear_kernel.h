#pragma once

#include <lamina/framework/kernel/kernel.h>
#include <lamina/operators/linear/linear_op.h>

namespace lamina {

/// A kernel for a LinearOp. A library supplies `plan_pass`.
class LinearKernel : public Kernel {
public:
    using Kernel::Kernel;

    void plan_forward(PlanBuilder& plan) final;
    void plan_backward(PlanBuilder& plan) final;

    /// A step that lacks only its `run`.
    static Step step_for(const LinearPass& pass, const std::string& kernel);

protected:
    virtual void plan_pass(PlanBuilder& plan, const LinearPass& pass) = 0;
};

}  // namespace lamina
