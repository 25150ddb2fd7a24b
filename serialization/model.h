#pragma once

#include <lamina/framework/network/network.h>
#include <lamina/framework/training/trainer.h>
#include <lamina/serialization/paths.h>
#include <lamina/serialization/preprocessing.h>

#include <optional>
#include <string>
#include <vector>

namespace lamina {

/// A network with all that a description or a trained model's file says about it.
struct Model {
    Network network;
    std::optional<TrainingOptions> training{};
    std::optional<Preprocessing> preprocessing{};  ///< Absent until `load_dataset` fits it.
    std::vector<std::string> classes{};  ///< A name for each score of the first output, two for a lone one, or none.
    bool has_weights = false;            ///< Whether the weights came from a file.
    std::shared_ptr<const Json> data_settings{};  ///< The description's "data" block, if it has one.
};

/// Reads a JSON description, whose weights are then drawn from its training seed, or a trained model.
Model load_model(const Path& path, const Execution& execution = {});

/// Reads a safetensors state dict. If the file is a trained model, its preprocessing and class names come along.
void load_weights(const Path& path, Model& model);

/// Writes one safetensors file, atomically.
void save_model(const Path& path, const Model& model);
void save_model(const Path& path, const Network& network);

}  // namespace lamina
