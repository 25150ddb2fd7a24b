#include <lamina/framework/workspace/operator_kernel.h>

namespace lamina {

void OperatorKernel::plan_forward(PlanBuilder& plan) {
    plan.add({.kernel = name(),
              .reads = node().inputs,
              .writes = node().outputs,
              .run = [this, training = plan.is_training()] {
                  node().op->forward_propagate(forward_, node().layer, training);
              }});
}

void OperatorKernel::plan_backward(PlanBuilder& plan) {
    const Operator& op = *node().op;
    Step step{.kernel = name(), .run = [this] { node().op->back_propagate(forward_, *backward_, node().layer); }};

    step.reads.assign(node().outputs.begin() + (op.backward_reads().output ? 0 : 1), node().outputs.end());
    if (op.backward_reads().inputs) step.reads.insert(step.reads.end(), node().inputs.begin(), node().inputs.end());

    step.reads.push_back(delta_slots_[op.output_delta_slots.front()] = plan.delta(node().output()));
    for (size_t i = 0; i < node().inputs.size(); ++i)
        step.writes.push_back(delta_slots_[op.input_delta_slots[i]] = plan.new_delta(node().inputs[i]));
    plan.add(std::move(step));
}

}  // namespace lamina
