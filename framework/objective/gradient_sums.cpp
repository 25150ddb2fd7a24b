#include <lamina/framework/objective/gradient_sums.h>

#include <algorithm>

namespace lamina {
namespace {

/// The gradient of a tied parameter is complete only at the end of the backward pass.
bool holds_tied_gradient(const ParameterStore& store, size_t group, Index first, Index end) {
    return std::ranges::any_of(store.entries(), [&](const ParameterStore::Entry& entry) {
        return entry.is_in(group) && entry.owner && entry.offset >= first && entry.offset < end;
    });
}

bool is_narrow(const TensorView& gradients) { return size_of(gradients.type) < size_of(DataType::F32); }

}  // namespace

GradientSums::GradientSums(PlanBuilder& plan, Schedule& schedule, const Network& network,
                           const std::vector<Tensor>& gradients)
    : plan_(plan), schedule_(schedule) {
    if (!plan.portion().collective) return;
    for (size_t i = 0; i < gradients.size(); ++i) {
        if (network.store().groups()[i].frozen) continue;
        for (const auto& [first, end, first_layer, layers] : cut_by_layers(network, i)) {
            const Tensor range(gradients[i].slice(first, end - first), nullptr);
            waiting_.push_back({range, holds_tied_gradient(network.store(), i, first, end) ? 0 : first_layer, layers});
        }
    }
    std::ranges::stable_sort(waiting_, std::greater{}, &Bucket::first_layer);

    Index largest = 0;
    for (const Bucket& bucket : waiting_)
        if (is_narrow(bucket.gradients)) largest = std::max(largest, bucket.gradients.size());
    widened_ = Tensor::uninitialized({largest}, DataType::F32, network.execution().device);
}

void GradientSums::add_after(size_t layer) {
    while (!waiting_.empty() && waiting_.front().first_layer > layer) add_next();
}

void GradientSums::add_rest() {
    while (!waiting_.empty()) add_next();
}

void GradientSums::add_next() {
    plan_.enter(Phase::Backward, waiting_.front().layers);
    plan_.aside([&] { add_sum(waiting_.front().gradients, waiting_.size() > 1); });
    waiting_.pop_front();
}

void GradientSums::add_sum(const Tensor& gradients, bool may_lag) {
    if (!is_narrow(gradients)) {
        plan_.add_sum_over_ranks(gradients, may_lag);
        return;
    }
    // A sum in 16 bits would be rounded at each rank that it passes.
    const Tensor wide(widened_.slice(0, gradients.size()), std::make_shared<Tensor>(widened_));
    add_conversion("widen gradients", gradients, wide);
    plan_.add_sum_over_ranks(wide);
    add_conversion("round gradients", wide, gradients);
}

void GradientSums::add_conversion(const char* kernel, const Tensor& from, const Tensor& to) {
    Sweep sweep{.size = from.size()};
    sweep.store(schedule_.part_of(&to, 0, sweep.size), Symbol::element(schedule_.part_of(&from, 0, sweep.size)));
    plan_.add(kernel, sweep);
}

}  // namespace lamina
