#include <lamina/framework/core/fail.h>
#include <lamina/framework/core/spelling.h>
#include <lamina/framework/data/split.h>
#include <lamina/framework/device/backend.h>
#include <lamina/framework/ranks/ranks.h>
#include <lamina/serialization/runs/checkpoint.h>
#include <lamina/serialization/runs/fine_tuning.h>
#include <lamina/serialization/runs/history_json.h>
#include <lamina/serialization/runs/run.h>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

namespace lamina {
namespace {

const TrainingOptions& training_of(const Blueprint& blueprint) {
    if (!blueprint.training) fail("{}: there is no training block; add one that names a loss", blueprint.origin);
    return *blueprint.training;
}

Splitter splitter_for(const DataSource& data, const TrainingOptions& training) {
    return {static_cast<std::uint64_t>(training.seed), data.sample_classes(), data.in_time_order(), data.overlap()};
}

/// The layers that are frozen or, with `but_head`, all but those of the head.
Names frozen_layers(const Graph& graph, bool but_head) {
    const Names head = head_layers(graph);
    Names frozen;
    for (const LayerDefinition& layer : graph.layers())
        if (but_head ? std::ranges::find(head, layer.name) == head.end() : layer.frozen) frozen.push_back(layer.name);
    return frozen;
}

/// With the ranks filled in, and silent on all but the first.
RunOptions for_this_rank(RunOptions options) {
    if (!options.ranks) options.ranks = &Ranks::of_job();
    if (options.ranks->is_first()) return options;
    options.log = nullptr;
    options.tell = options.warn = nullptr;
    return options;
}

constexpr const char* initial_weights = "initial weights";

Json starting_from(NamedTensors weights, bool has_new_head) {
    std::ranges::sort(weights, {}, &NamedTensor::name);
    return fmt::format("{}{}", checksum(weights), has_new_head ? " and a new head" : "");
}

/// Trains one model: the only one, or that of a fold.
class Job {
public:
    /// `fold` is 0 outside cross-validation.
    Job(Blueprint blueprint, const DataSource& source, Split split, const RunOptions& options, Index fold)
        : options_(options),
          training_(training_of(blueprint)),
          origin_(blueprint.origin),
          fold_(fold),
          split_(std::move(split)),
          weights_(std::exchange(blueprint.weights, {})),
          trained_with_(blueprint.preprocessing),
          run_{.model = fit_model(std::move(blueprint), source, split_.training, options.execution)} {
        if (!weights_ && options.head_only) fail("training the head alone needs weights for the other layers");
        if (!weights_) return;
        has_new_head_ = transfer_weights(*weights_, trained_with_, run_.model, options.new_head);
        if (has_new_head_ && options.warn) warn_of_unused(*weights_);
    }

    [[nodiscard]] const Model& model() const { return run_.model; }

    /// `data` are the source's samples under this model's preprocessing.
    Run train(const Dataset& data) && {
        run_.data = data;
        run_.is_validated = !options_.validation.empty() || !split_.validation.empty();
        run_.samples = run_.is_validated ? split_.validation : split_.training;
        if (!options_.validation.empty()) {
            run_.validation_source =
                open_data(options_.validation, Blueprint::of(model()), options_.validation_options);
            run_.data = run_.validation_source->take_dataset(model());
            run_.samples = in_order(run_.data.size());
        }

        Network& network = run_.model.network;
        const Names frozen = frozen_layers(network.graph(), false);
        if (options_.head_only) network = network.with_frozen(frozen_layers(network.graph(), true));
        fit(data);
        if (options_.head_only) network = network.with_frozen(frozen);
        if (options_.replaces_weights) note_result();
        run_.model.has_weights = true;
        log("end", outcome_to_JSON(run_.history));
        return std::move(run_);
    }

private:
    /// They may be an old head of another name, or the sign of a wrong file.
    void warn_of_unused(const Blueprint::Weights& weights) const {
        const NamedTensors own = model().network.get_weights();
        Names unused;
        for (const NamedTensor& given : weights.tensors)
            if (std::ranges::count(own, given.name, &NamedTensor::name) == 0) unused.push_back(given.name);
        if (!unused.empty())
            options_.warn(fmt::format("{}: the network has no place for {}", weights.file, join(unused)));
    }

    void fit(const Dataset& data) {
        Ranks& ranks = *options_.ranks;
        if (ranks.count() > 1) ranks.require_same("data", std::to_string(checksum(data)));
        Trainer trainer = within(origin_, [&] { return Trainer(run_.model.network, training_, ranks); });
        std::optional<RunState> resumed;
        if (!options_.checkpoint.empty()) {
            checkpoint_.emplace(fold_ > 0 ? checkpoint_of_fold(options_.checkpoint, fold_) : options_.checkpoint,
                                identity(data), model().network.execution(), ranks,
                                [this](const std::string& news) { tell(news); });
            if (options_.resume) resumed = checkpoint_->load(training_.epochs);
            if (!resumed) checkpoint_->clear();
        }
        weights_.reset();

        announce();
        if (resumed) {
            for (const Progress& epoch : resumed->history.epochs) log("epoch", to_JSON(epoch));
            trainer.resume_from(std::move(*resumed));
        }
        run_.history =
            run_.validation_source ? trainer.fit(data, run_.data, callbacks()) : trainer.fit(data, split_, callbacks());
    }

    /// All that decides the course of the run, but for where it computes and when it ends.
    [[nodiscard]] Json identity(const Dataset& data) const {
        Json training = training_.to_JSON();
        training.erase("epochs");
        training.erase("patience");
        Json identity{{"training", training}, {"network", model().network.to_JSON()}, {"data", checksum(data)}};
        identity["split"] = checksum(Dataset(Tensor::from({std::ssize(split_.training)}, split_.training)));
        if (run_.validation_source) identity["validation data"] = checksum(run_.data);
        if (const auto& fitted = model().preprocessing)
            identity["preprocessing"] = fitted->to_JSON(model().network.graph());
        identity[initial_weights] = weights_ ? starting_from(weights_->tensors, has_new_head_) : Json();
        return identity;
    }

    /// Once the result has replaced the initial weights, the same command starts from it, and is still this run.
    void note_result() const try {
        if (!checkpoint_ || !run_.is_checkpointed || run_.history.end == History::End::Stopped) return;
        checkpoint_->allow(initial_weights, starting_from(model().network.get_weights(), options_.new_head));
    } catch (const Error& error) {
        if (options_.warn) options_.warn(fmt::format("{}; --resume would train the result again", error.what()));
    }

    void announce() const {
        const Network& network = model().network;
        const Index validation = run_.is_validated ? std::ssize(run_.samples) : 0;
        if (options_.on_start) options_.on_start(model(), fold_, std::ssize(split_.training), validation);
        if (has_new_head_) tell("Starting with a new head: " + join(head_layers(network.graph())));
        log("start", {{"device", Backend::of(network.execution().device).name()},
                      {"precision", to_string(network.execution().precision)},
                      {"parameters", network.trainable_count()},
                      {"training_samples", split_.training.size()},
                      {"validation_samples", validation},
                      {"options", training_.to_JSON()}});
    }

    Callbacks callbacks() {
        const Callbacks& given = options_.callbacks;
        Callbacks callbacks = given;
        callbacks.on_epoch = [&](const Progress& epoch) {
            if (options_.log) log("epoch", to_JSON(epoch));
            if (given.on_epoch) given.on_epoch(epoch);
        };
        callbacks.on_state = [&](const RunState& state) {
            save(state);
            if (given.on_state) given.on_state(state);
        };
        return callbacks;
    }

    // A disk without room for a checkpoint may yet have room for the model.
    void save(const RunState& state) try {
        if (!checkpoint_) return;
        checkpoint_->save(state);
        run_.is_checkpointed = true;
        has_warned_ = false;
    } catch (const Error& error) {
        run_.is_checkpointed = false;
        if (!std::exchange(has_warned_, true) && options_.warn)
            options_.warn(fmt::format("{}; the run goes on without this checkpoint", error.what()));
    }

    void tell(const std::string& news) const {
        if (options_.tell) options_.tell(news);
    }

    void log(const char* event, const Json& details) const {
        if (!options_.log) return;
        Json line{{"event", event}};
        if (fold_ > 0) line["fold"] = fold_;
        line.update(details);
        options_.log(line);
    }

    const RunOptions& options_;
    TrainingOptions training_;
    std::string origin_;
    Index fold_;
    Split split_;
    std::optional<Blueprint::Weights> weights_;
    std::optional<Preprocessing> trained_with_;
    Run run_;
    std::optional<CheckpointFile> checkpoint_;
    bool has_new_head_ = false;
    bool has_warned_ = false;
};

void summarize(CrossValidation::Figure& figure) {
    std::vector<double> values = figure.values;
    std::erase_if(values, [](double value) { return std::isnan(value); });
    const auto count = static_cast<double>(values.size());
    figure.mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
    double squares = 0;
    for (const double value : values) squares += (value - figure.mean) * (value - figure.mean);
    figure.deviation = count > 1 ? std::sqrt(squares / (count - 1)) : 0;
}

}  // namespace

Run train_model(Blueprint blueprint, DataSource& data, const RunOptions& options) {
    const RunOptions own = for_this_rank(options);
    complete(blueprint, data);
    const TrainingOptions& training = training_of(blueprint);
    Split split = splitter_for(data, training)
                      .hold_out(in_order(data.size()), own.validation.empty() ? training.validation_split : 0);
    Job job(std::move(blueprint), data, std::move(split), own, 0);
    const Dataset samples = data.take_dataset(job.model());
    return std::move(job).train(samples);
}

std::vector<CrossValidation::Figure> CrossValidation::figures() const {
    std::vector<Figure> figures;
    for (size_t fold = 0; fold < folds.size(); ++fold)
        for (const auto& [name, value] : folds[fold].figures()) {
            auto figure = std::ranges::find(figures, name, &Figure::name);
            if (figure == figures.end())
                figure =
                    figures.insert(figure, {name, std::vector(folds.size(), std::numeric_limits<double>::quiet_NaN())});
            figure->values[fold] = value;
        }
    std::ranges::for_each(figures, summarize);
    return figures;
}

CrossValidation cross_validate(const Blueprint& blueprint, const DataSource& data, Index folds,
                               const RunOptions& options) {
    const RunOptions own = for_this_rank(options);
    Blueprint completed = blueprint;
    complete(completed, data);
    const TrainingOptions& training = training_of(completed);
    const Splitter splitter = splitter_for(data, training);
    const double share = own.validation.empty() ? training.validation_split : 0;

    if (blueprint.weights && own.warn)
        own.warn(fmt::format("each fold starts from {}; if that was trained on these samples, the scores flatter it",
                             blueprint.weights->file));

    CrossValidation result;
    do {
        const Index fold = std::ssize(result.folds);
        const Split outer = splitter.fold(in_order(data.size()), fold, folds);
        Job job(completed, data, splitter.hold_out(outer.training, share), own, fold + 1);
        const Dataset samples = data.dataset(job.model());
        const Run run = std::move(job).train(samples);
        if (run.history.end == History::End::Stopped) return result;

        const Assessment& scores =
            result.folds.emplace_back(assess(run.model, samples, outer.validation, training.batch_size));
        if (own.log) own.log({{"event", "fold"}, {"fold", fold + 1}, {"scores", scores.to_JSON()}});
    } while (std::ssize(result.folds) < folds);

    Json summary{{"event", "cross_validation"}};
    for (const CrossValidation::Figure& figure : result.figures()) {
        summary["mean"][figure.name] = figure.mean;
        summary["deviation"][figure.name] = figure.deviation;
    }
    if (own.log) own.log(summary);
    return result;
}

Path checkpoint_of_fold(const Path& checkpoint, Index fold) {
    return fmt::format("{}.fold{}", checkpoint.string(), fold);
}

}  // namespace lamina
