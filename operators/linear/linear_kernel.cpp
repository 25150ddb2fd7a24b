#include <lamina/operators/linear/linear_kernel.h>

namespace lamina {

void LinearKernel::plan_forward(PlanBuilder& plan) {
    plan_pass(plan, {LinearPass::Kind::Forward, node().input(), &node().op->parameter(0), node().output()});
}

// The gradient goes first, so that the input's delta can take the input's memory.
void LinearKernel::plan_backward(PlanBuilder& plan) {
    const TensorRef delta = plan.delta(node().output());
    plan_pass(plan, {LinearPass::Kind::Gradient, node().input(), &node().op->gradient(0), delta});
    if (const TensorRef input_delta = plan.new_delta(node().input()))
        plan_pass(plan, {LinearPass::Kind::InputDelta, input_delta, &node().op->parameter(0), delta});
}

Step LinearKernel::step_for(const LinearPass& pass, const std::string& kernel) {
    Step step{.kernel = kernel + pass.pick("", ", input delta", ", gradient"),
              .reads = {pass.x, pass.w, pass.y},
              .writes = {pass.result()}};
    std::erase(step.reads, pass.result());
    return step;
}

}  // namespace lamina
