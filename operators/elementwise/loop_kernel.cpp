#include <lamina/framework/tensor/strided/host_engine.h>
#include <lamina/operators/elementwise/loop_kernel.h>

namespace lamina {

void LoopKernel::plan_forward(PlanBuilder& plan) {
    add(plan, node().as<LoopOp>().forward_loop(node().inputs, node().output()));
}

void LoopKernel::plan_backward(PlanBuilder& plan) {
    const auto& op = node().as<LoopOp>();
    const TensorRef delta = plan.delta(node().output());
    std::vector<TensorRef> input_deltas(node().inputs.size());
    for (size_t i = 0; i < input_deltas.size(); ++i) {
        if (op.passes_delta(i))
            plan.pass_delta(node().inputs[i], delta);
        else
            input_deltas[i] = plan.new_delta(node().inputs[i]);
    }
    op.backward_loops(node().inputs, delta, input_deltas, [&](const strided::Loop& loop) { add(plan, loop); });
}

Step LoopKernel::step_for(PlanBuilder& /*plan*/, const strided::Loop& loop) const {
    return {.run = [loop] { strided::HostEngine().run(loop); }};
}

void LoopKernel::add(PlanBuilder& plan, const strided::Loop& loop) const {
    Step step = step_for(plan, loop);
    step.kernel = node().op->type();
    step.reads = {loop.tensors().begin() + 1, loop.tensors().end()};
    step.writes = {loop.tensors().front(), loop.mirror()};
    plan.add(std::move(step));
}

void register_loop_kernel() { register_kernel<LoopKernel>("loop", Device::Cpu, Origin::Lamina, {one<LoopOp>()}); }

}  // namespace lamina
