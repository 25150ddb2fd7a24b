#pragma once

#include <lamina/serialization/model.h>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace lamina {

/// What a description may leave to the data, by writing "auto".
struct Widths {
    std::vector<Shape> inputs{};                   ///< Of one sample, in the order of the description's inputs.
    Index outputs = 0;                             ///< For "units" and "filters". 0 if unknown.
    std::map<std::string, Index> named_outputs{};  ///< Instead of that, for the layers of these names.
    Index vocabulary = 0;                          ///< For "vocabulary". 0 unless the data are text.
};

/// A model before it has met its data: all that its files say, but no network yet.
struct Blueprint {
    struct Weights {
        std::string file;
        NamedTensors tensors;
        std::vector<std::string> classes{};  ///< Those that they were trained on, if the file names them.
    };

    std::string origin{};                       ///< For error messages.
    std::shared_ptr<const Json> description{};  ///< Null leaves the whole network to the data.
    std::optional<TrainingOptions> training{};  ///< Stands for the description's block, and may be changed.
    std::vector<std::string> classes{};
    std::optional<Preprocessing> preprocessing{};  ///< Of a trained model, or of the weights' model.
    std::optional<Weights> weights{};

    static Blueprint from_JSON(Json description, std::string origin = "the description");

    /// Without the weights.
    static Blueprint of(const Model& model);

    /// The description, with `training` and `classes` as they are now.
    [[nodiscard]] Json to_JSON() const;

    [[nodiscard]] Names input_names() const;

    /// Nothing if it is left to the data.
    [[nodiscard]] std::optional<Shape> input_shape(size_t input = 0) const;

    [[nodiscard]] bool leaves_outputs_open() const;

    /// The description's "data" block, which the data's reader interprets; null if there is none.
    [[nodiscard]] const Json* data_settings() const;

    enum class Task : std::uint8_t { Unknown, Classes, YesOrNo, Values };

    /// What the one loss asks of the targets.
    [[nodiscard]] Task task() const;

    /// With `weights`, or else with weights drawn from the training seed.
    [[nodiscard]] Model build(const Execution& execution = {}, const Widths& widths = {}) const;
};

Blueprint::Task task_of(const OutputLoss& loss);

/// Reads a JSON description or a trained model.
Blueprint load_blueprint(const Path& path);

/// As for a Model, but class names do not come along to a description that leaves its outputs to the data.
void load_weights(const Path& path, Blueprint& blueprint);

/// Writes `to_JSON` for people to edit, atomically.
void save_description(const Path& path, const Blueprint& blueprint);

/// A JSON list of names.
std::vector<std::string> read_classes(const Json& json);

/// Throws unless there are no names, or a different one for each class that the network scores.
void check_classes(const std::vector<std::string>& classes, const Network& network);

}  // namespace lamina
