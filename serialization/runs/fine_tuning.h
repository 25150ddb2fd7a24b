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

/// Gives a model the weights, which were `trained_with` that preprocessing. Its head keeps its own if they are missing,
/// have another shape or stand for other classes or columns, or with `new_head`. Returns whether it did. A head that
/// is carried over brings the scaling of its targets, so call this before making the dataset.
bool transfer_weights(const Blueprint::Weights& weights, const std::optional<Preprocessing>& trained_with, Model& model,
                      bool new_head = false);

}  // namespace lamina
