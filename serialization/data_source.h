#pragma once

#include <lamina/framework/data/dataset.h>
#include <lamina/serialization/blueprint.h>

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace lamina {

/// Numbers of samples, from 0.
using SampleSpan = std::span<const std::int32_t>;

/// A user's data as `open_data` found them, before any preprocessing: arrays, a table or a folder of images.
class DataSource {
public:
    /// What a model learns from the data before its first step.
    struct Fit {
        Preprocessing preprocessing;
        Widths widths;
        std::vector<std::string> classes{};
    };

    DataSource() = default;
    DataSource(const DataSource&) = delete;
    DataSource& operator=(const DataSource&) = delete;
    virtual ~DataSource() = default;

    [[nodiscard]] virtual Index size() const = 0;

    /// One line on what was inferred from the data, for the user to check. Empty if nothing was.
    [[nodiscard]] virtual std::string summary() const { return {}; }

    /// The class of each sample, for stratifying. Empty unless each has exactly one.
    [[nodiscard]] virtual std::vector<std::int32_t> sample_classes() const { return {}; }

    /// Whether validation must come after training, and how many samples between them share targets with both.
    [[nodiscard]] virtual bool in_time_order() const { return false; }
    [[nodiscard]] virtual Index overlap() const { return 0; }

    /// Where the user finds a sample, such as "line 12" or "cats/1.jpg".
    [[nodiscard]] virtual std::string label(Index sample) const = 0;

    /// The heading under which a table of predictions lists the labels. Empty if it needs none.
    [[nodiscard]] virtual std::string label_heading() const { return {}; }

    /// A network and a training block that suit these data, with the widths left to `fit`.
    [[nodiscard]] virtual Json default_description() const = 0;

    /// Learns from the `training` samples alone, and keeps what the blueprint that opened the data already had.
    [[nodiscard]] virtual Fit fit(SampleSpan training) const = 0;

    /// Every sample, under the model's preprocessing and checked against its network and loss.
    [[nodiscard]] virtual Dataset dataset(const Model& model) const = 0;

    /// The same, but may free the raw values on the way. After it, `fit` and `dataset` must not be called.
    [[nodiscard]] virtual Dataset take_dataset(const Model& model) { return dataset(model); }
};

/// Gives a blueprint without a description the data's default one.
void complete(Blueprint& blueprint, const DataSource& data);

/// A model with its preprocessing fitted to the `training` samples, or to all if none are named, and its open widths
/// settled.
Model fit_model(Blueprint blueprint, const DataSource& data, SampleSpan training = {}, const Execution& execution = {});

/// Throws unless `data` suit the model's network and, if they have targets, its loss. The names go into the error.
void check_dataset(const Dataset& data, const Model& model, const Path& file, const Path& targets_file);

}  // namespace lamina
