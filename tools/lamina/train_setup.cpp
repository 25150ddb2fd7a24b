#include "train_setup.h"

#include <lamina/framework/core/fail.h>
#include <lamina/framework/ranks/ranks.h>
#include <lamina/serialization/atomic_file.h>
#include <lamina/serialization/labels_file.h>
#include <lamina/serialization/runs/fine_tuning.h>
#include <lamina/serialization/runs/run_log.h>
#include <lamina/serialization/safetensors.h>

#include "setup.h"

#include <nlohmann/json.hpp>

#include <set>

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

std::string checkpoint_of(const TrainCommand& command) {
    return command.out.empty() || is_stream(command.out) || command.no_checkpoint ? "" : command.out + ".checkpoint";
}

void check_outputs(const TrainCommand& command) {
    std::set<Path> taken;
    for (const std::string& output :
         {command.out, checkpoint_of(command), command.log, command.report, command.description}) {
        if (output.empty()) continue;
        for (const DataArguments& data : {command.data, command.validation})
            refuse_to_overwrite(output, {data.path, data.labels, find_labels(data.path)});
        // Training a saved model further in place is fine. Losing a description is not.
        if (output != command.out || !holds_safetensors(command.model.path))
            refuse_to_overwrite(output, {command.model.path});
        if (output != command.out) refuse_to_overwrite(output, {command.model.weights});
        if (output != command.out && output != checkpoint_of(command)) refuse_to_overwrite_model(output);
        check_writable(output);
        if (!is_stream(output) && !taken.insert(weakly_canonical(absolute(Path(output)))).second)
            fail("{}: two of the files to write have this name; choose another", output);
    }
}

}  // namespace

void check_command(const TrainCommand& command) {
    if (command.out.empty() && !command.report.empty())
        fail("--report describes a model trained on all the data; add --out to train and save one");
    if (command.out.empty() && !command.folds && command.description.empty())
        fail("--out is required: name the file for the trained model");
    if (command.resume && checkpoint_of(command).empty()) fail("--resume needs checkpoints, and so a file for --out");
    if (!(command.checkpoint_seconds.value_or(0) >= 0)) fail("--checkpoint-every: expected seconds, from 0 up");
    check_outputs(command);
    for (const char* other_format : {".json", ".csv", ".npy", ".npz", ".onnx"})
        if (extension_of(command.out) == other_format)
            fail("{}: a trained model is not a {} file; end its name in .safetensors", command.out, other_format);
}

Blueprint starting_point(const TrainCommand& command) {
    const ModelArguments& model = command.model;
    Blueprint blueprint = open_blueprint(model, command.data.path);
    if (command.new_head && blueprint.weights) open_head(blueprint);
    if (!model.weights.empty()) start_from(model.weights, blueprint, command.new_head);
    set_normalization(blueprint, model, command.data.path);
    if ((command.new_head || command.head_only) && !blueprint.weights)
        fail("--new-head and --head-only need a trained model, or --weights");
    if (blueprint.description && !blueprint.training)
        fail_without_loss(model.path.empty() ? model.weights : model.path);
    return blueprint;
}

const TrainingOptions& override_training(Blueprint& blueprint, const TrainCommand& command) {
    if (!blueprint.training) fail_without_loss(blueprint.origin);
    TrainingOptions& training = *blueprint.training;
    if (command.schedule) training.schedule.type = *command.schedule;
    if (command.no_shuffle) training.shuffle = false;
    if (command.per_rank_statistics) training.per_rank_statistics = true;
    override_key(training, "--batch-size", "/batch_size", command.model.batch_size);
    override_key(training, "--epochs", "/epochs", command.epochs);
    override_key(training, "--learning-rate", "/optimizer/learning_rate", command.learning_rate);
    override_key(training, "--warmup", "/schedule/warmup_epochs", command.warmup);
    override_key(training, "--clip-norm", "/clipping/norm", command.clip_norm);
    override_key(training, "--accumulate", "/accumulation", command.accumulation);
    override_key(training, "--validation-split", "/validation_split", command.validation_split);
    override_key(training, "--patience", "/patience", command.patience);
    override_key(training, "--seed", "/seed", command.seed);
    if (command.patience > 0 && training.validation_split == 0 && command.validation.path.empty())
        fail("--patience watches the validation loss; add --validation-split or --validation-data");
    return training;
}

RunOptions run_options(const TrainCommand& command, Ranks& ranks) {
    RunOptions options{.execution = command.model.execution.resolved(),
                       .ranks = &ranks,
                       .validation = command.validation.path,
                       .validation_options = labelled(command.validation),
                       .checkpoint = checkpoint_of(command),
                       .resume = command.resume,
                       .new_head = command.new_head,
                       .head_only = command.head_only};
    options.validation_options.table.decimal = command.data.table.decimal;
    options.validation_options.images.stream = command.data.images.stream;
    for (const std::string& start : {command.model.path, command.model.weights})
        if (std::error_code absent; std::filesystem::equivalent(start, command.out, absent))
            options.replaces_weights = true;
    if (!command.log.empty() && ranks.is_first()) options.log = json_lines(command.log, print_warning);
    return options;
}

}  // namespace lamina::program
