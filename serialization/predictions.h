#pragma once

#include <lamina/serialization/model.h>

namespace lamina {

/// Writes what `predict` returned, atomically: to .npy as it is, and to .csv or a stream as a row for each sample, with
/// the prediction and, for classes, their probabilities.
void write_predictions(const Path& path, const Model& model, const TensorView& outputs);

/// Throws if `write_predictions` does not know the extension, or cannot write there.
void check_predictions_path(const Path& path);

/// Whether the network's output is probabilities already.
bool ends_in_softmax(const Network& network);

}  // namespace lamina
