#pragma once

#include <lamina/serialization/data_source.h>

namespace lamina {

/// Writes what `predict` returned for the first output, atomically: to .npy or .safetensors as it is, and to .csv or a
/// stream as a row for each sample, with the prediction and, for classes, their probabilities. The samples'
/// `source` may add a column that says which is which.
void write_predictions(const Path& path, const Model& model, const TensorView& outputs,
                       const DataSource* source = nullptr);

/// The same for what `predict_all` returned.
void write_predictions(const Path& path, const Model& model, const NamedTensors& outputs,
                       const DataSource* source = nullptr);

/// Whether a file of that name gets all the outputs: .safetensors does, and .csv for the targets of a table.
bool holds_every_output(const Path& path, const Model& model);

/// Values of an output, or its targets in a Dataset, in the units of the user's file.
Tensor in_target_units(const Model& model, const Tensor& values, size_t output = 0);

/// The name of each target in an output; none unless the model was trained on a table.
std::vector<std::string> target_names(const Model& model, size_t output = 0);

/// Throws if `write_predictions` does not know the extension, or cannot write there.
void check_predictions_path(const Path& path);

}  // namespace lamina
