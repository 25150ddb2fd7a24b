#pragma once

// Starting from another model's weights. A network's head is the last dense layer or convolution before each output,
// with whatever follows it.

#include <lamina/serialization/blueprint.h>

namespace lamina {

Names head_layers(const Graph& graph);

/// Leaves the width and the classes of a trained model's head to the data that it meets next.
void open_head(Blueprint& blueprint);

/// As `load_weights`, for data that may have other classes. Call it before opening them. A blueprint without a
/// description gets that of the file, with its head open.
void start_from(const Path& weights, Blueprint& blueprint, bool new_head = false);

/// Gives a model the weights. Its head keeps its own if they are missing, have another shape or stand for other
/// classes, or with `new_head`. Returns whether it did.
bool transfer_weights(const Blueprint::Weights& weights, Model& model, bool new_head = false);

}  // namespace lamina
