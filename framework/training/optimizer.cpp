#include <lamina/framework/core/fail.h>
#include <lamina/framework/device/context.h>
#include <lamina/framework/training/optimizer.h>
#include <lamina/framework/training/update.h>

#include <cmath>

namespace lamina {

Symbol& Update::state() {
    const Tensor& tensor = storage_.emplace_back(Tensor::zeros(weights_->shape, weights_->type, weights_->device));
    return states_.emplace_back(&tensor, Symbol::element(&tensor)).second;
}

Optimizer::Optimizer(const OptimizerDefinition& definition, const Network& network,
                     const std::vector<Tensor>& gradients)
    : name_(definition.type()),
      learning_rate_(Tensor::zeros({1}, DataType::F64, network.execution().device)),
      step_count_(Tensor::zeros({1}, DataType::I64, network.execution().device)) {
    for (const auto& [master, working] : network.store().groups()) {
        Update update(&master, states_);
        update.weight = Symbol::element(&master);
        update.gradient = Symbol::element(&gradients[sweeps_.size()]);
        update.step = Symbol::scalar(&step_count_) + 1;
        update.rate_ = Symbol::scalar(&learning_rate_);
        definition.build(update);
        copy(TensorView::of(&update.initial_rate_, {1}), learning_rate_);

        Sweep& sweep = sweeps_.emplace_back(Sweep{.size = master.size()});
        for (const auto& [tensor, value] : update.states_) sweep.store(tensor, value);
        sweep.store(&master, update.weight);
        if (working.data != master.data) sweep.store(&working, update.weight);
    }
    if (sweeps_.empty()) sweeps_.emplace_back();
    sweeps_.back().increment(&step_count_, 1);
}

Index Optimizer::bytes() const {
    Index total = 0;
    for (const Tensor& state : states_) total += state.bytes();
    return total;
}

void Optimizer::set_learning_rate(double rate, Context& context) {
    if (!std::isfinite(rate) || rate < 0) fail("the learning rate must be a finite number from 0 up, not {}", rate);
    context.copy(&rate, learning_rate_.data, sizeof rate);
}

Index Optimizer::step_count(Context& context) const { return context.read<std::int64_t>(step_count_); }

}  // namespace lamina
