#pragma once

#include <lamina/framework/core/random.h>
#include <lamina/framework/core/stopwatch.h>
#include <lamina/framework/training/trainer.h>
#include <lamina/framework/workspace/feed.h>

#include <future>
#include <memory>
#include <optional>

namespace lamina {

/// One call of `Trainer::fit`. The host looks at the device only between stretches of steps, and now and then copies
/// the run's state. That copy is the checkpoint, and also the place from which to find the step at which a run
/// diverged.
///
/// Between two stretches, all ranks hold the same state and make the same decisions.
class TrainingRun {
public:
    /// The data sets are resident, and each part of the split numbers the samples of its own.
    TrainingRun(Trainer& trainer, const Dataset& training, const Dataset& validation, Split split,
                const Callbacks& callbacks);

    History train();

private:
    [[nodiscard]] Index epoch() const { return batches_ / batches_per_epoch_ + 1; }
    [[nodiscard]] RandomSequence draws_of(Index epoch) const;
    [[nodiscard]] std::uint64_t augmentation_seed() const { return draws_of(epoch()).branch(0).key(); }
    [[nodiscard]] Samples order_of(Index epoch) const;
    [[nodiscard]] std::optional<History::End> end() const;

    void prepare();

    /// Checks that the ranks are to make the same run, and gives all the first one's weights.
    void meet();

    /// Settles what follows from one rank's clock or callbacks.
    void agree();

    /// With statistics for each rank, the running ones that count are the first's.
    void adopt_statistics();
    std::optional<std::string> non_finite_weight();

    /// Over all the ranks. Once after each `advance`.
    Metrics collect_metrics();

    /// Queues up to that many batches, without passing the end of an epoch, and says how many.
    Index advance(Index batches);
    void start_feed();
    void run_stretch();
    void end_epoch();
    Metrics validate();

    [[nodiscard]] std::vector<TensorView> workspace() const;
    void save_state();
    void pace_states(double seconds_taken);
    void copy_finite_state();
    void copy_state();
    void restore_state();

    /// Repeats the steps up to that one, and says whether the loss and the weights stay finite.
    bool stays_finite_until(Index batches);
    [[noreturn]] void fail_as_diverged();
    [[noreturn]] void fail_in_validation();

    /// As `origin_of_loss`, which the first rank finds for all.
    std::string trace(const Feed& feed, std::span<const std::int32_t> batch, Mode mode, std::uint64_t seed);

    Trainer& trainer_;
    Ranks& ranks_;
    Network& network_;
    const TrainingOptions& options_;
    BackPropagation& backward_;
    const Callbacks& callbacks_;
    Split split_;
    Feed training_;
    std::unique_ptr<Feed> validation_;
    Index batches_per_epoch_;

    History history_;
    Progress progress_;
    std::vector<Tensor> best_weights_;
    Index batches_ = 0;
    bool is_in_epoch_ = false;
    bool is_stopped_ = false;
    bool is_state_due_ = false;
    RunState state_;

    Stopwatch since_lap_;
    Stopwatch since_state_;
    double seconds_between_states_ = 0;
    Index stretch_ = 1;
    std::future<Samples> next_order_;  // Last, since its thread reads the members above.
};

}  // namespace lamina
