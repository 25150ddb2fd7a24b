#pragma once

#include <lamina/framework/core/definition.h>
#include <lamina/framework/data/dataset.h>
#include <lamina/framework/data/split.h>
#include <lamina/framework/workspace/back_propagation.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

namespace lamina {

class Ranks;

/// A description's "training" block.
struct TrainingOptions {
    Losses loss;
    OptimizerDefinition optimizer;
    Index batch_size = 32;
    Index epochs = 10;
    double validation_split = 0;  ///< The share of the samples, drawn by the seed from each class, that is held out.
    Index patience = 0;           ///< Ends the run after so many epochs without a better validation loss; 0 for never.
    bool shuffle = true;
    Index seed = 0;  ///< Fixes the split, the order of samples, augmentation and dropout.

    // As in Objective.
    Regularization regularization{};
    double gradient_retention = 0;
    std::optional<LossScaling> loss_scaling{};
    RateSchedule schedule{};
    Clipping clipping{};
    Index accumulation = 1;

    bool per_rank_statistics = false;  ///< On several ranks, batch norm measures only each one's own samples.

    /// The keys that take a number, or true or false.
    void run_fields(Fields& fields);

    /// "loss" is required; "optimizer" defaults to Adam.
    static TrainingOptions from_JSON(const Json& json, const std::string& path = "training");
    [[nodiscard]] Json to_JSON() const;

    [[nodiscard]] Objective objective() const;

    /// Throws if a value is out of range.
    void check() const;
};

/// Where an epoch stands.
struct Progress {
    Index epoch = 0;     ///< From 1.
    Index epochs = 0;    ///< In the whole run.
    Index samples = 0;   ///< In the whole epoch; `training.samples` of them are done.
    double seconds = 0;  ///< Without validation.
    Metrics training{};

    // At the end of an epoch.
    std::optional<Metrics> validation{};
    double learning_rate = 0;

    [[nodiscard]] double samples_per_second() const;
};

struct History {
    enum class End : std::uint8_t { LastEpoch, OutOfPatience, Stopped };

    std::vector<Progress> epochs;  ///< If the run was stopped, the last may be incomplete.
    Index kept_epoch = 0;          ///< The one whose weights the network now has, from 1.
    double seconds = 0;            ///< From the first step on, with validation and checkpoints.
    End end = End::LastEpoch;

    /// The training samples of all epochs, over `seconds`.
    [[nodiscard]] double samples_per_second() const;
};

/// All that a run needs to go on from between two steps, in host memory.
struct RunState {
    History history;  ///< Of the complete epochs. The kept one is the best so far, or 0.
    Index batches = 0;
    double seconds_in_epoch = 0;
    std::vector<Tensor> weights{};
    std::vector<Tensor> best_weights{};
    std::vector<Tensor> workspace{};  ///< The optimizer's state, the random counter and the epoch's metrics.
};

struct Callbacks {
    /// About ten times a second. Steps in between do not wait for the host.
    std::function<void(const Progress&)> on_progress{};
    std::function<void(const Progress&)> on_epoch{};

    /// Asked as often as `on_progress` is called.
    std::function<bool()> should_stop{};

    /// From time to time, and when the run ends or is stopped. The weights are finite.
    std::function<void(const RunState&)> on_state{};

    /// Between those calls. By default two seconds, or as many more as keep them to 1% of the time.
    std::optional<double> seconds_between_states{};
};

/// The training loop. The optimizer's state carries over from one `fit` to the next.
///
/// Under mpirun, the job's ranks share each batch. All make the same calls with the same data, and start from the first
/// one's weights. Each has its callbacks called, with the metrics of all.
class Trainer {
public:
    Trainer(Network& network, TrainingOptions options);

    /// With other ranks than the job's, such as `Ranks::alone()`.
    Trainer(Network& network, TrainingOptions options, Ranks& ranks);

    /// With validation, leaves the network with the weights of the epoch of least validation loss; without, with those
    /// after the last step. Checks the data before the first step. If the loss or a weight stops being finite, throws
    /// an error that names the step and the layer.
    History fit(const Dataset& data, const Callbacks& callbacks = {});
    History fit(const Dataset& data, const Dataset& validation, const Callbacks& callbacks = {});
    History fit(const Dataset& data, const Split& split, const Callbacks& callbacks = {});

    /// Makes the next `fit` go on from there. Its data and options must be those of that run, but for more epochs.
    void resume_from(RunState state) { resumed_ = std::move(state); }

    // For callbacks to steer the run, on all ranks if any one does.
    void stop() { stopping_ = true; }
    void set_learning_rate(double rate);

private:
    friend class TrainingRun;

    /// The data sets are resident.
    History run(const Dataset& training, const Dataset& validation, Split split, const Callbacks& callbacks);

    Network& network_;
    TrainingOptions options_;
    Ranks& ranks_;
    ForwardPropagation forward_;
    BackPropagation backward_;
    std::optional<RunState> resumed_;
    Index epochs_done_ = 0;  // In earlier calls of `fit`.
    bool stopping_ = false;
    std::optional<double> steered_rate_;  // Set since the last state, from which steps then cannot be repeated.
};

}  // namespace lamina
