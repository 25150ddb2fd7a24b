#pragma once

#include <lamina/framework/tensor/tensor.h>

#include <vector>

namespace lamina {

class Context;
class Ranks;

/// The numbers that change from step to step. They live on the device, where a captured step can read and advance them.
class Counters {
    Context& context_;
    Tensor memory_;

public:
    /// What a loss has added up.
    struct Totals {
        double terms;
        double weights;
        double hits;
    };

    /// The same in device memory.
    struct TotalViews {
        TensorView terms;
        TensorView weights;
        TensorView hits;
    };

    Counters(Context& context, size_t outputs);

    /// Also restarts `draws`.
    void set_seed(std::uint64_t seed);

    struct Reading {
        Index samples;
        std::vector<Totals> totals;
    };

    /// In one copy, which waits for the device.
    [[nodiscard]] Reading read() const;

    void reset_metrics();

    /// Gives every rank the sum of their metrics. Waits for the device.
    void add_up(Ranks& ranks);

    const TensorView random_state;  ///< The seed, then `draws`.
    const TensorView draws;         ///< How many training steps have drawn random numbers.
    const TensorView samples;
    const std::vector<TotalViews> totals;  ///< For each output of the network.
};

}  // namespace lamina
