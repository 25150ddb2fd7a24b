#include <lamina/framework/device/context.h>
#include <lamina/framework/objective/loss_scaler.h>

namespace lamina {
namespace {

Tensor scalar_on(const Network& network, double value) {
    return Tensor::copy_of(TensorView::of(&value, {1}), DataType::F32, network.execution().device);
}

}  // namespace

LossScaler::LossScaler(const LossScaling& settings, const Network& network, const std::vector<Tensor>& gradients)
    : settings_(settings),
      scale_(scalar_on(network, settings.initial_scale)),
      scale_of_gradients_(scalar_on(network, settings.initial_scale)),
      good_steps_(scalar_on(network, 0)) {
    for (size_t group = 0; group < gradients.size(); ++group) {
        if (network.store().groups()[group].frozen) continue;
        const Tensor& finding = findings_.emplace_back(scalar_on(network, 0));
        Sweep& check = checks_.emplace_back(Sweep{.size = gradients[group].size()});
        check.store_channels(&finding, sum(Symbol::element(&gradients[group]) * 0));
        found_ = found_ + Symbol::scalar(&finding);
    }
    if (checks_.empty()) checks_.emplace_back();
    checks_.back().store_channels(&scale_of_gradients_, scale());
}

void LossScaler::adapt(Sweep& sweep) const {
    const Symbol good_steps = where(finite(), Symbol::scalar(&good_steps_) + 1, 0);
    const Comparison grows = good_steps >= static_cast<double>(settings_.growth_interval);
    const Symbol next = scale() * where(finite(), where(grows, settings_.growth_factor, 1), settings_.backoff_factor);

    // From zero or infinity it would never come back.
    constexpr double largest = 0x1p120;
    sweep.store_channels(&scale_, where(next <= largest, where(next >= 1 / largest, next, scale()), scale()));
    sweep.store_channels(&good_steps_, where(grows, 0, good_steps));
}

double LossScaler::next_scale(Context& context) const { return context.read<float>(scale_); }

double LossScaler::scale_of_gradients(Context& context) const { return context.read<float>(scale_of_gradients_); }

}  // namespace lamina
