#pragma once

#include <lamina/serialization/model.h>

namespace lamina {

/// Writes what `predict` returned for the first output, atomically: to .npy or .safetensors as it is, and to .csv or a
/// stream as a row for each sample, with the prediction and, for classes, their probabilities.
void write_predictions(const Path& path, const Model& model, const TensorView& outputs);

/// Whether a file of that name can hold all that `predict_all` returns, which `write_safetensors` then writes.
bool holds_every_output(const Path& path);

/// Throws if `write_predictions` does not know the extension, or cannot write there.
void check_predictions_path(const Path& path);

/// Whether an output of the network comes straight from that activation, such as "softmax".
bool ends_in(std::string_view activation, const Network& network, size_t output = 0);

}  // namespace lamina
