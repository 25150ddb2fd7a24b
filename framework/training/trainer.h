#pragma once

#include <lamina/framework/core/definition.h>
#include <lamina/framework/training/dataset.h>
#include <lamina/framework/workspace/back_propagation.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

namespace lamina {

/// A description's "training" block.
struct TrainingOptions {
    Losses loss;
    OptimizerDefinition optimizer;
    Index batch_size = 32;
    Index epochs = 10;
    double validation_split = 0;  ///< The share of the samples, drawn by the seed, that is held out.
    bool shuffle = true;
    Index seed = 0;  ///< Fixes the split, the order of samples and dropout.

    // As in Objective.
    Regularization regularization{};
    double gradient_retention = 0;
    std::optional<LossScaling> loss_scaling{};
    RateSchedule schedule{};
    Clipping clipping{};
    Index accumulation = 1;

    /// "loss" is required; "optimizer" defaults to Adam.
    static TrainingOptions from_JSON(const Json& json, const std::string& path = "training");
    [[nodiscard]] Json to_JSON() const;

    [[nodiscard]] Objective objective() const;

    /// Throws if a value is out of range.
    void check() const;
};

/// Where an epoch stands.
struct Progress {
    Index epoch = 0;    ///< From 1.
    Index epochs = 0;   ///< In the whole run.
    Index samples = 0;  ///< In the whole epoch; `training.samples` of them are done.
    double seconds = 0;
    Metrics training;
    std::optional<Metrics> validation{};  ///< At the end of an epoch, if there is validation data.
};

struct Callbacks {
    /// About ten times a second. Steps in between do not wait for the host.
    std::function<void(const Progress&)> on_progress{};
    std::function<void(const Progress&)> on_epoch{};
};

struct History {
    std::vector<Progress> epochs;
    Index kept_epoch = 0;  ///< The one whose weights the network now has, from 1.
};

/// The training loop. The optimizer's state carries over from one `fit` to the next.
class Trainer {
public:
    Trainer(Network& network, TrainingOptions options);

    /// With validation, leaves the network with the weights of the epoch of least validation loss; without, with those
    /// after the last step. Checks the data before the first step, and throws if the loss stops being finite.
    History fit(const Dataset& data, const Callbacks& callbacks = {});
    History fit(const Dataset& data, const Dataset& validation, const Callbacks& callbacks = {});

    // For callbacks to steer the run.
    void stop() { stopping_ = true; }
    void set_learning_rate(double rate) { backward_.set_learning_rate(rate); }

private:
    class Run;

    Network& network_;
    TrainingOptions options_;
    ForwardPropagation forward_;
    BackPropagation backward_;
    Index epochs_done_ = 0;
    bool stopping_ = false;
};

}  // namespace lamina
