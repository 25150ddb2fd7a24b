#pragma once

#include <lamina/framework/tensor/tensor.h>
#include <lamina/framework/workspace/metrics.h>

namespace lamina {

class Context;

/// The numbers that change from step to step. They live on the device, where a captured step can read and advance them.
class Counters {
    Context& context_;
    Tensor memory_;

public:
    explicit Counters(Context& context);

    /// Also restarts `draws`.
    void set_seed(std::uint64_t seed);

    /// Waits for the device.
    [[nodiscard]] Metrics metrics(bool with_accuracy) const;
    void reset_metrics();

    const TensorView random_state;  ///< The seed, then `draws`.
    const TensorView draws;         ///< How many training steps have drawn random numbers.
    const TensorView samples;
    const TensorView loss;  ///< Summed over the samples, like `hits`.
    const TensorView hits;
};

}  // namespace lamina
