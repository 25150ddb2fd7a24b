#include <lamina/framework/objective/tied_gradients.h>

#include <unordered_set>

namespace lamina {

void add_tied_gradients(PlanBuilder& plan, const Network& network, std::span<const std::unique_ptr<Kernel>> kernels) {
    std::unordered_set<const Operator*> reached;
    for (const auto& kernel : kernels)
        if (plan.has_delta(kernel->nodes().back().output()))
            for (const Node& node : kernel->nodes()) reached.insert(node.op);

    std::unordered_set<TensorRef> begun;
    for (const Layer& layer : network.layers())
        for (const Layer::Tie& tie : layer.ties()) {
            if (tie.op->is_frozen() || !reached.contains(tie.op)) continue;
            const TensorRef total = &tie.owner->gradient(tie.owner_position);
            const Symbol term = Symbol::element(&tie.op->gradient(tie.position));
            Sweep sweep{.size = total->size()};
            const bool is_first = !reached.contains(tie.owner) && begun.insert(total).second;
            sweep.store(total, is_first ? term : Symbol::element(total) + term);
            plan.add("sum of tied gradients", sweep);
        }
}

}  // namespace lamina
