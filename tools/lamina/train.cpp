#include <lamina/framework/core/fail.h>
#include <lamina/framework/training/criterion.h>
#include <lamina/serialization/atomic_file.h>
#include <lamina/serialization/data_file.h>
#include <lamina/serialization/labels_file.h>
#include <lamina/serialization/predictions.h>
#include <lamina/serialization/safetensors.h>

#include "commands.h"
#include "format.h"
#include "progress_display.h"
#include "setup.h"

#include <nlohmann/json.hpp>

namespace lamina::program {
namespace {

/// Goes through JSON, so that an option is checked as its key in a description is, and reaches any optimizer.
template <class Value>
void override_key(TrainingOptions& training, const char* option, const char* key, const std::optional<Value>& value) {
    if (!value) return;
    Json json = training.to_JSON();
    json[Json::json_pointer(key)] = *value;
    training = within(option, [&] { return TrainingOptions::from_JSON(json); });
}

TrainingOptions overridden(TrainingOptions training, const TrainCommand& command) {
    override_key(training, "--epochs", "/epochs", command.epochs);
    override_key(training, "--learning-rate", "/optimizer/learning_rate", command.learning_rate);
    override_key(training, "--validation-split", "/validation_split", command.validation_split);
    override_key(training, "--seed", "/seed", command.seed);
    if (command.no_shuffle) training.shuffle = false;
    return training;
}

void check_out(const TrainCommand& command) {
    for (const DataArguments& data : {command.data, command.validation})
        refuse_to_overwrite(command.out, {data.path, data.labels, find_labels(data.path)});
    // Training a saved model further in place is fine. Losing a description is not.
    if (!holds_safetensors(command.model.path)) refuse_to_overwrite(command.out, {command.model.path});
    for (const char* other_format : {".json", ".csv", ".npy", ".npz", ".onnx"})
        if (extension_of(command.out) == other_format)
            fail("{}: a trained model is not a {} file; end its name in .safetensors", command.out, other_format);
    check_writable(command.out);
}

Dataset load_labelled(const DataArguments& data, Model& model) {
    return load_dataset(data.path, model, {.labels = data.labels, .targets = Targets::Required});
}

void warn_of_double_activation(const std::string& path, const Network& network, const Losses& losses) {
    const Criterion criterion(losses, network);
    for (const Loss& loss : criterion.losses()) {
        const char* activation = loss.classifies() ? "softmax" : "sigmoid";
        if (loss.has_accuracy() && ends_in(activation, network, loss.output()))
            print_warning(
                fmt::format("{}: {} expects logits, so the final {} is applied twice and slows learning; remove it",
                            path, loss.layer().name(), activation));
    }
}

History fit(Trainer& trainer, const Dataset& data, const std::optional<Dataset>& validation) {
    ProgressDisplay display;
    return validation ? trainer.fit(data, *validation, display.callbacks()) : trainer.fit(data, display.callbacks());
}

void print_result(const std::string& out, const History& history) {
    const Progress& kept = history.epochs.at(static_cast<size_t>(history.kept_epoch - 1));
    fmt::print("Saved {} from epoch {}: {} {}\n", out, kept.epoch, kept.validation ? "validation" : "training",
               format_metrics(kept.validation.value_or(kept.training)));
}

}  // namespace

void run(const TrainCommand& command) {
    Model model = open_model(command.model);
    const TrainingOptions training = overridden(training_of(model, command.model), command);
    model.training = training;
    if (command.seed && !model.has_weights) model.network.initialize(static_cast<std::uint64_t>(training.seed));
    check_out(command);
    Trainer trainer = within(command.model.path, [&] { return Trainer(model.network, training); });

    const Dataset data = load_labelled(command.data, model);
    std::optional<Dataset> validation;
    if (!command.validation.path.empty()) validation = load_labelled(command.validation, model);

    warn_of_double_activation(command.model.path, model.network, training.loss);
    announce(model.network);
    fmt::print(stderr, "Training {} on {} in batches of {}\n", counted(model.network.trainable_count(), "parameter"),
               counted(data.size(), "sample"), grouped(training.batch_size));

    const History history = fit(trainer, data, validation);
    save_model(command.out, model);
    if (!is_stream(command.out)) print_result(command.out, history);
}

}  // namespace lamina::program
