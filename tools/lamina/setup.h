#pragma once

// The first steps that commands share.

#include <lamina/serialization/data_file.h>

#include "commands.h"

#include <vector>

namespace lamina::program {

inline constexpr Index inference_batch_size = 256;

/// MODEL, if there is one, with --axis and --loss. If `data` are pictures, it is made ready for them.
Blueprint open_blueprint(const ModelArguments& arguments, const std::string& data);

/// Applies --mean and --deviation, over what the model and its weights say.
void set_normalization(Blueprint& blueprint, const ModelArguments& arguments, const std::string& data);

/// How to read data with targets.
DataOptions labelled(const DataArguments& data);

/// With --weights loaded, and --batch-size in the training block.
Model open_model(const ModelArguments& arguments, const std::string& data = {});

/// The same, but throws if the model has parameters and no file gave them values.
Model open_trained_model(const ModelArguments& arguments, const std::string& data = {});

/// For a model that is not to be trained, and so cannot learn a table's columns.
std::unique_ptr<DataSource> open_data_for(const Model& model, const std::string& path, const DataOptions& options);

/// For --weights that are a bare state dict: points out layers that flatten in another order than PyTorch does.
void warn_of_flattening(const Network& network, const ModelArguments& arguments);

[[noreturn]] void fail_without_loss(const std::string& model);

/// Throws if there is no training block, or if its loss does not suit the network.
const TrainingOptions& training_of(const Model& model, const ModelArguments& arguments);

/// --batch-size, or else that of the training block, or else that of inference.
Index planned_batch_size(const Model& model, const ModelArguments& arguments);

/// Throws if `out` is one of `inputs`, under any name.
void refuse_to_overwrite(const Path& out, const std::vector<Path>& inputs);

/// For a log, a report or a description.
void refuse_to_overwrite_model(const Path& out);

/// Says on standard error where and how the network computes.
void announce(const Network& network, int ranks = 1);

}  // namespace lamina::program
