#pragma once

// Single training steps on networks small enough to follow by hand.

#include <lamina/lamina.h>

#include "support/compare.h"
#include "support/device.h"

namespace lamina::test {

using Values = std::vector<double>;

inline Tensor row(const Values& values) { return Tensor::from({1, std::ssize(values)}, values); }

inline Network linear(const Values& weights, const Execution& where = execution()) {
    Network network({std::ssize(weights)}, {Dense{.units = 1, .bias = false}}, where);
    network.set_weights({{"dense_0.weight", row(weights)}});
    return network;
}

inline Values weights_of(const Network& network) { return network.get_weights().at(0).tensor.to_vector<double>(); }

inline bool near(const TensorView& actual, const Values& expected) {
    return relative_error(actual, Tensor::from(actual.shape, expected)) < 1e-6;
}

/// A network's two workspaces.
struct Loop {
    Loop(Network& network, const Objective& objective) : forward(network), backward(network, forward, objective) {}

    void step(const TensorView& input, const TensorView& delta) {
        forward.propagate(input, Mode::Training);
        backward.propagate(delta);
        backward.update();
    }

    ForwardPropagation forward;
    BackPropagation backward;
};

/// Fp16 where the device has it.
inline Execution narrowest() {
    Execution where = execution();
    if (device() == Device::Cuda) where.precision = Precision::Fp16;
    return where;
}

}  // namespace lamina::test
