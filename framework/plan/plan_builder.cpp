#include <lamina/framework/formula/sweep_program.h>
#include <lamina/framework/plan/plan_builder.h>

#include <algorithm>

namespace lamina {

TensorRef PlanBuilder::tensor(const Shape& shape, Element type) {
    return schedule_.tensor(shape, resolve(type, context_.execution().precision));
}

void PlanBuilder::enter(Phase phase, std::vector<std::string> layers) {
    phase_ = phase;
    layers_ = std::move(layers);
}

void PlanBuilder::add(Step step) {
    step.phase = phase_;
    step.layers = layers_;
    schedule_.add(std::move(step));
}

void PlanBuilder::add(std::string kernel, const Sweep& sweep) {
    if (sweep.empty()) return;
    const SweepProgram program(sweep);
    Step step = context_.make_step(schedule_, program);
    step.kernel = std::move(kernel);

    // A tensor that is copied as it stands, or read for each channel, has to stay whole until the sweep ends.
    std::vector<TensorRef> kept;
    for (const auto& store : program.stores) {
        step.writes.push_back(store.tensor);
        kept.push_back(program.instructions[store.value].tensor);
    }
    for (const auto& instruction : program.instructions) {
        if (!instruction.tensor) continue;
        step.reads.push_back(instruction.tensor);
        if (instruction.operation != Operation::Element) kept.push_back(instruction.tensor);
    }
    for (const TensorRef tensor : step.reads)
        if (std::ranges::find(kept, tensor) == kept.end()) step.overwritable.push_back(tensor);
    add(std::move(step));
}

Symbol PlanBuilder::delta_formula(TensorRef tensor) const {
    const std::vector<TensorRef>& terms = delta_terms_.at(tensor);
    Symbol total = Symbol::element(terms.front());
    for (size_t i = 1; i < terms.size(); ++i) total = total + Symbol::element(terms[i]);
    return total;
}

TensorRef PlanBuilder::delta(TensorRef tensor) {
    std::vector<TensorRef>& terms = delta_terms_[tensor];
    if (terms.size() != 1) {
        const TensorRef total = tensor_like(tensor);
        Sweep sweep = Sweep::over(*total);
        sweep.store(total, terms.empty() ? Symbol(0) : delta_formula(tensor));
        add("sum of deltas", sweep);
        terms = {total};
    }
    return terms.front();
}

TensorRef PlanBuilder::new_delta(TensorRef tensor) {
    return needs_delta(tensor) ? delta_terms_[tensor].emplace_back(tensor_like(tensor)) : nullptr;
}

void PlanBuilder::pass_delta(TensorRef tensor, TensorRef term) {
    if (const TensorRef view = new_delta(tensor)) share(view, term);
}

}  // namespace lamina
