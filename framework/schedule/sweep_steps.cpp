#include <lamina/framework/schedule/producer.h>
#include <lamina/framework/schedule/sweep_steps.h>

#include <algorithm>

namespace lamina {

void set_sweep(Step& step, Sweep sweep) {
    const SweepProgram program(sweep);
    step.sweep = std::make_shared<const Sweep>(std::move(sweep));
    step.reads = step.producer ? step.producer->operands() : std::vector<TensorRef>{};
    step.writes = step.producer ? step.producer->side_results() : std::vector<TensorRef>{};
    step.overwritable = {};

    // A tensor that is copied as it stands, or not read element by element, has to stay whole until the sweep ends.
    std::vector<TensorRef> kept = step.reads;
    if (step.producer) std::ranges::copy(step.producer->element_operands(), std::back_inserter(step.reads));
    for (const auto& store : program.stores) {
        step.writes.push_back(store.tensor);
        kept.push_back(program.instructions[store.value].tensor);
    }
    for (const auto& increment : program.increments) step.writes.push_back(increment.counter);
    for (const auto& instruction : program.instructions) {
        if (!instruction.tensor || (step.producer && instruction.tensor == step.producer->result())) continue;
        step.reads.push_back(instruction.tensor);
        if (instruction.operation != Operation::Element) kept.push_back(instruction.tensor);
    }
    for (const TensorRef tensor : step.reads)
        if (std::ranges::find(kept, tensor) == kept.end()) step.overwritable.push_back(tensor);
}

}  // namespace lamina
