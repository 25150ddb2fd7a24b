#include <lamina/framework/core/fail.h>
#include <lamina/framework/objective/criterion.h>
#include <lamina/serialization/answers.h>
#include <lamina/serialization/atomic_file.h>
#include <lamina/serialization/report/report.h>
#include <lamina/serialization/runs/checkpoint.h>

#include "commands.h"
#include "format.h"
#include "interruption.h"
#include "job.h"
#include "progress_display.h"
#include "scores_display.h"
#include "setup.h"
#include "train_setup.h"

#include <iostream>

namespace lamina::program {
namespace {

// Through std::cerr, which does not throw: a message that cannot be shown is no reason to lose a run.
void tell(const std::string& news) { std::cerr << news + '\n'; }

void warn_of_double_activation(const std::string& origin, const Network& network, const Losses& losses) {
    const Criterion criterion(losses, network);
    for (const Loss& loss : criterion.losses()) {
        const char* activation = loss.classifies() ? "softmax" : "sigmoid";
        if (loss.has_accuracy() && ends_in(activation, network, loss.output()))
            print_warning(
                fmt::format("{}: {} expects logits, so the final {} is applied twice and slows learning; remove it",
                            origin, loss.layer().name(), activation));
    }
}

/// One command, from the opened data on. The first rank alone prints and saves.
class Session {
public:
    Session(const TrainCommand& command, std::string origin, TrainingOptions training, DataSource& source,
            RunOptions options)
        : command_(command),
          origin_(std::move(origin)),
          training_(std::move(training)),
          source_(source),
          options_(std::move(options)) {
        if (is_first()) options_.callbacks = display_.callbacks();
        options_.callbacks.should_stop = is_interrupted;
        options_.callbacks.seconds_between_states = command.checkpoint_seconds;
        options_.tell = tell;
        options_.warn = [](const std::string& warning) { tell("Warning: " + warning); };
        options_.on_start = [this](const Model& model, Index fold, Index samples, Index validation) {
            start(model, fold, samples, validation);
        };
    }

    void cross_validate(const Blueprint& blueprint, Index folds) {
        folds_ = lamina::cross_validate(blueprint, source_, folds, options_);
        if (!is_first()) return;
        display_.erase_bar();
        if (std::ssize(folds_->folds) < folds)
            tell(options_.checkpoint.empty() ? "Stopped" : "Stopped; the same command with --resume goes on");
        else if (command_.out.empty() || !is_stream(command_.out))
            print_folds(*folds_);
    }

    void train(Blueprint blueprint) {
        has_state_dict_ = blueprint.weights && !blueprint.preprocessing && !command_.model.weights.empty();
        const Run run = train_model(std::move(blueprint), source_, options_);
        options_.ranks->on_first([&] { finish(run); });
    }

private:
    [[nodiscard]] bool is_first() const { return options_.ranks->is_first(); }

    void finish(const Run& run) {
        display_.erase_bar();
        if (run.history.end == History::End::Stopped) {
            save_unfinished(run);
            return;
        }
        if (run.history.end == History::End::OutOfPatience)
            tell(fmt::format("Stopping early: no better validation loss in {}", counted(training_.patience, "epoch")));
        remove_drafts_of(command_.out);
        save_model(command_.out, run.model);
        for (Index fold = 1; fold <= command_.folds && !options_.checkpoint.empty(); ++fold)
            std::filesystem::remove(checkpoint_of_fold(options_.checkpoint, fold));
        show(run);
    }

    void start(const Model& model, Index fold, Index training, Index validation) {
        defer_interruptions();
        if (!is_first()) return;
        if (!std::exchange(has_started_, true)) {
            warn_of_double_activation(origin_, model.network, training_.loss);
            if (has_state_dict_) warn_of_flattening(model.network, command_.model);
            if (const std::string summary = source_.summary(); !summary.empty()) tell(summary);
            announce(model.network, options_.ranks->count());
        }
        tell(fmt::format(
            "{} {} on {} in batches of {}{}", fold > 0 ? fmt::format("Fold {}: training", fold) : "Training",
            counted(model.network.trainable_count(), "parameter"), counted(training, "sample"),
            grouped(training_.batch_size), validation > 0 ? ", validating on " + grouped(validation) : ""));
    }

    /// Half a run must not replace a finished model, nor half of a longer run.
    void save_unfinished(const Run& run) const {
        Path path = command_.out;
        if (!is_stream(path) && exists(path))
            path = unused_path(Path(path).replace_extension(".interrupted").string(), path.extension().string());
        if (run.is_checkpointed)
            tell(fmt::format("Stopped, and saved {}; the same command with --resume goes on",
                             options_.checkpoint.string()));
        save_model(path, run.model);
        tell(fmt::format("Saved the model so far, from epoch {}, as {}", run.history.kept_epoch, path.string()));
    }

    void show(const Run& run) const {
        const bool prints = !is_stream(command_.out);
        const Progress& kept = run.history.epochs.at(static_cast<size_t>(run.history.kept_epoch - 1));
        if (prints)
            fmt::print("{}Saved {} from epoch {}: {} {}\n", folds_ ? "\n" : "", command_.out, kept.epoch,
                       kept.validation ? "validation" : "training",
                       format_metrics(kept.validation.value_or(kept.training)));
        if (!run.is_validated && command_.report.empty()) return;

        const Assessment assessment = assess(run.model, run.data, run.samples, training_.batch_size);
        if (prints && run.is_validated) print_scores(assessment);
        if (command_.report.empty()) return;
        write_report(command_.report,
                     {.title = Path(command_.out).filename(),
                      .model = run.model,
                      .assessment = assessment,
                      .samples = run.is_validated ? "validation samples" : "training samples, which flatter a model",
                      .data = &run.data,
                      .source = run.validation_source ? run.validation_source.get() : &source_,
                      .history = &run.history,
                      .cross_validation = folds_ ? &*folds_ : nullptr});
    }

    const TrainCommand& command_;
    std::string origin_;
    TrainingOptions training_;
    DataSource& source_;
    ProgressDisplay display_;
    RunOptions options_;
    std::optional<CrossValidation> folds_;
    bool has_state_dict_ = false;
    bool has_started_ = false;
};

void train_on(Ranks& ranks, const TrainCommand& command) {
    Blueprint blueprint = starting_point(command);
    if (blueprint.training) override_training(blueprint, command);  // A bad option need not wait for the data.
    ranks.on_first([&] { check_command(command); });
    RunOptions options = run_options(command, ranks);

    const auto source = open_data(command.data.path, blueprint, labelled(command.data));
    complete(blueprint, *source);
    const TrainingOptions& training = override_training(blueprint, command);
    if (!command.description.empty()) ranks.on_first([&] { save_description(command.description, blueprint); });

    Session session(command, blueprint.origin, training, *source, std::move(options));
    if (command.folds) session.cross_validate(blueprint, *command.folds);
    if (!command.out.empty() && !ranks.any(is_interrupted())) session.train(std::move(blueprint));
    if (ranks.any(is_interrupted())) end_if_interrupted();
}

}  // namespace

void run(const TrainCommand& command) {
    run_together([&](Ranks& ranks) { train_on(ranks, command); });
}

}  // namespace lamina::program
