#include <lamina/framework/formula/rewrite.h>
#include <lamina/framework/formula/sweep_program.h>
#include <lamina/framework/objective/optimizer.h>
#include <lamina/framework/objective/parameter_ranges.h>
#include <lamina/framework/objective/update_steps.h>

#include <algorithm>
#include <ranges>
#include <utility>

namespace lamina {
namespace {

struct Part {
    Sweep sweep;
    std::vector<std::string> layers;
};

bool is_per_element(const Sweep::Store& store) { return store.kind == Sweep::Store::Kind::Elements; }

/// What the sweep does to some of the elements.
Sweep part_of(const Sweep& whole, Schedule& schedule, Index first, Index end) {
    std::unordered_map<TensorRef, TensorRef> parts;
    const auto part = [&](TensorRef tensor) {
        TensorRef& found = parts[tensor];
        return found ? found : found = schedule.part_of(tensor, first, end - first);
    };
    Sweep sweep{.size = end - first};
    for (const Sweep::Store& store : whole.stores)
        if (is_per_element(store)) sweep.store(part(store.tensor), store.value);
    return rewritten(sweep, [&](const Symbol::Term& term) {
        return term.operation == Operation::Element ? std::optional(Symbol::element(part(term.tensor))) : std::nullopt;
    });
}

/// The update of a group in parts, from the last layers to the first.
std::vector<Part> cut(const Sweep& sweep, size_t group, Schedule& schedule, const Network& network) {
    std::vector<Part> parts;
    for (const ParameterRange& range : cut_by_layers(network, group))
        parts.push_back({part_of(sweep, schedule, range.first, range.end), range.layers});
    return parts;
}

// On the GPU the parts overlap the backward pass. On the CPU each thread then updates the weights that it uses.
bool can_cut(const Optimizer& optimizer, const Execution& execution) {
    return execution.kernels == Kernels::Auto && !optimizer.needs_other_gradients() &&
           std::ranges::all_of(optimizer.sweeps(), [](const Sweep& sweep) {
               return sweep.size > 0 && SweepProgram(sweep).find(Operation::Sum).empty();
           });
}

}  // namespace

void plan_update(PlanBuilder& plan, Schedule& schedule, const Optimizer& optimizer, const Network& network) {
    plan.enter(Phase::Update);
    if (!can_cut(optimizer, network.execution())) {
        for (const Sweep& sweep : optimizer.sweeps()) plan.add(optimizer.name(), sweep);
        return;
    }

    // The largest group goes last, and its last part also counts the step.
    std::vector<std::vector<Part>> groups;
    std::vector<Sweep::Store> endings;
    for (size_t group = 0; group < network.store().groups().size(); ++group) {
        if (network.store().groups()[group].frozen) continue;
        const Sweep& sweep = optimizer.sweeps()[groups.size()];
        groups.push_back(cut(sweep, group, schedule, network));
        std::ranges::remove_copy_if(sweep.stores, std::back_inserter(endings), is_per_element);
    }
    std::ranges::stable_sort(groups, {}, [](const std::vector<Part>& parts) { return parts.back().sweep.size; });
    Part last = std::move(groups.back().back());
    groups.back().pop_back();

    for (const Part& part : std::views::join(groups)) {
        plan.enter(Phase::Update, part.layers);
        plan.aside([&] { plan.add(optimizer.name(), part.sweep); });
    }
    last.sweep.stores.insert(last.sweep.stores.end(), endings.begin(), endings.end());
    plan.enter(Phase::Update, last.layers);
    plan.add(optimizer.name(), last.sweep);
}

}  // namespace lamina
