#include <lamina/framework/plan/plan_builder.h>
#include <lamina/framework/plan/producer.h>
#include <lamina/framework/plan/sweep_steps.h>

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
    Step step{.kernel = std::move(kernel)};
    set_sweep(step, sweep);
    add(std::move(step));
}

void PlanBuilder::add(std::string kernel, std::shared_ptr<const Producer> producer) {
    const TensorRef result = producer->result();
    Sweep storing = Sweep::over(*result);
    storing.store(result, Symbol::element(result));
    Step step{.kernel = std::move(kernel), .producer = std::move(producer)};
    set_sweep(step, storing);
    add(std::move(step));
    produced_.insert(result);
}

void PlanBuilder::aside(const std::function<void()>& add_steps) {
    const size_t first = schedule_.steps().size();
    add_steps();
    if (const Execution& execution = context_.execution();
        execution.device != Device::Cpu && execution.kernels == Kernels::Auto)
        for (Step& step : std::span(schedule_.steps()).subspan(first)) step.is_aside = true;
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
