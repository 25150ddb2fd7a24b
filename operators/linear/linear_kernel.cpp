#include <lamina/operators/linear/linear_kernel.h>

namespace lamina {

void LinearKernel::plan_forward(PlanBuilder& plan) {
    plan_pass(plan, node().as<LinearOp>().pass(LinearPass::Kind::Forward, node().input(), node().output()));
}

void LinearKernel::plan_backward(PlanBuilder& plan) {
    const auto& op = node().as<LinearOp>();
    const TensorRef delta = plan.delta(node().output());
    const auto plan_gradient = [&] {
        if (op.is_frozen()) return;
        const TensorRef input = plan.recall(node().input());
        plan.aside([&] { plan_pass(plan, op.pass(LinearPass::Kind::Gradient, input, delta)); });
    };

    // The gradient goes first, so that the input's delta can take the input's memory. But a forgotten input is cheapest
    // to recall in the sweep that follows that delta.
    const bool is_forgotten = plan.is_forgotten(node().input());
    if (!is_forgotten) plan_gradient();
    if (const TensorRef input_delta = plan.new_delta(node().input()))
        plan_pass(plan, op.pass(LinearPass::Kind::InputDelta, input_delta, delta));
    if (is_forgotten) plan_gradient();
}

Step LinearKernel::step_for(const LinearPass& pass, const std::string& kernel) {
    const LinearPass as_stated = pass.serves_transpose ? pass.transposed() : pass;
    Step step{.kernel = kernel + as_stated.pick("", ", input delta", ", gradient"),
              .reads = {pass.x, pass.w, pass.y},
              .writes = {pass.result()}};
    std::erase(step.reads, pass.result());
    return step;
}

}  // namespace lamina
