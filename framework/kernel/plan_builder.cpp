#include <lamina/framework/kernel/plan_builder.h>
#include <lamina/framework/ranks/collective.h>
#include <lamina/framework/schedule/producer.h>
#include <lamina/framework/schedule/split_sweep.h>
#include <lamina/framework/schedule/sweep_steps.h>

#include <algorithm>
#include <numeric>

namespace lamina {

TensorRef PlanBuilder::tensor(const Shape& shape, Element type) {
    return schedule_.tensor(shape, resolve(type, context_.execution()));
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
    if (const auto split =
            portion_.collective ? split_at_ranks(sweep, schedule_, context_.execution()) : std::nullopt) {
        add(kernel, split->before);
        add_sum_over_ranks(split->terms);
        add(std::move(kernel), split->after);
        return;
    }
    Step step{.kernel = std::move(kernel)};
    set_sweep(step, sweep);
    add(std::move(step));
}

void PlanBuilder::add_sum_over_ranks(const Tensor& values, bool may_lag) {
    const TensorRef listed = schedule_.part_of(&values, 0, values.size());
    add({.kernel = portion_.collective->name(),
         .reads = {listed},
         .writes = {listed, portion_.collective->turn()},
         .run = [&context = context_, portion = portion_, values, may_lag] {
             if (portion.is_idle()) context.fill(values.data, 0, values.bytes());
             portion.collective->sum(values, may_lag);
         }});
}

void PlanBuilder::add(std::string kernel, std::shared_ptr<const Producer> producer) {
    const TensorRef result = producer->result();
    if (!producer->is_exact()) inexact_.insert(result);
    Sweep storing = Sweep::over(*result);
    storing.store(result, Symbol::element(result));
    Step step{.kernel = std::move(kernel), .producer = std::move(producer)};
    set_sweep(step, storing);
    add(std::move(step));
}

void PlanBuilder::offer_formula(TensorRef tensor, const Symbol& value) {
    // Recalling costs one more write of the tensor. For smaller ones, that buys memory that nobody is short of.
    constexpr Index least_bytes = Index{64} << 20;
    if (is_training_ && tensor->bytes() >= least_bytes && context_.execution().kernels == Kernels::Auto)
        forgotten_.emplace(tensor, value);
}

TensorRef PlanBuilder::recall(TensorRef tensor) {
    if (!is_forgotten(tensor)) return tensor;
    const TensorRef again = tensor_like(tensor);
    Sweep sweep = Sweep::over(*again);
    sweep.store(again, forgotten_.at(tensor));
    add("recomputed input", sweep);
    return again;
}

void PlanBuilder::aside(const std::function<void()>& add_steps) {
    const size_t first = schedule_.steps().size();
    add_steps();
    if (const Execution& execution = context_.execution();
        execution.device != Device::Cpu && execution.kernels == Kernels::Auto)
        for (Step& step : std::span(schedule_.steps()).subspan(first)) step.is_aside = true;
}

Symbol PlanBuilder::delta_formula(TensorRef tensor) const {
    const std::vector<Symbol>& terms = delta_terms_.at(tensor);
    return std::accumulate(terms.begin() + 1, terms.end(), terms.front());
}

TensorRef PlanBuilder::delta(TensorRef tensor) {
    const Symbol formula = has_delta(tensor) ? delta_formula(tensor) : 0;
    if (const TensorRef in_memory = formula.as_tensor()) return in_memory;

    const TensorRef total = tensor_like(tensor);
    Sweep sweep = Sweep::over(*total);
    sweep.store(total, formula);
    add("sum of deltas", sweep);
    delta_terms_[tensor] = {Symbol::element(total)};
    return total;
}

TensorRef PlanBuilder::new_delta(TensorRef tensor) {
    if (!needs_delta(tensor)) return nullptr;
    const TensorRef term = tensor_like(tensor);
    give_delta(tensor, Symbol::element(term));
    return term;
}

void PlanBuilder::pass_delta(TensorRef tensor, TensorRef term) {
    if (const TensorRef view = new_delta(tensor)) share(view, term);
}

}  // namespace lamina
