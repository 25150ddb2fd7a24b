#include <lamina/framework/plan/gradient_sums.h>
#include <lamina/framework/tensor/overlap.h>

#include <algorithm>

namespace lamina {
namespace {

/// The gradient of a tied parameter is complete only at the end of the backward pass.
bool holds_tied_gradient(const TensorView& gradients, const Network& network) {
    for (const Layer& layer : network.layers())
        for (const Layer::Tie& tie : layer.ties())
            if (overlap(gradients, tie.owner->gradient(tie.owner_position))) return true;
    return false;
}

}  // namespace

GradientSums::GradientSums(PlanBuilder& plan, const Network& network, const std::vector<Tensor>& gradients)
    : plan_(plan) {
    if (!plan.portion().collective) return;
    for (size_t i = 0; i < gradients.size(); ++i) {
        const ParameterStore::Group& group = network.store().groups()[i];
        if (group.frozen) continue;
        for (const auto& [first, end, first_layer, layers] : cut_by_layers(group, network)) {
            const Tensor range(gradients[i].slice(first, end - first), nullptr);
            waiting_.push_back({range, holds_tied_gradient(range, network) ? 0 : first_layer, layers});
        }
    }
    std::ranges::stable_sort(waiting_, std::greater{}, &Bucket::first_layer);
}

void GradientSums::add_after(size_t layer) {
    while (!waiting_.empty() && waiting_.front().first_layer > layer) add_next();
}

void GradientSums::add_rest() {
    while (!waiting_.empty()) add_next();
}

void GradientSums::add_next() {
    plan_.enter(Phase::Backward, waiting_.front().layers);
    plan_.aside([&] { plan_.add_sum_over_ranks(waiting_.front().gradients, waiting_.size() > 1); });
    waiting_.pop_front();
}

}  // namespace lamina
