#pragma once

// From a blueprint and a user's data to a trained model, as `lamina train` does it.

#include <lamina/serialization/data_file.h>
#include <lamina/serialization/runs/assessment.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace lamina {

struct RunOptions {
    Execution execution{};

    /// Those of the job unless given. The first keeps the checkpoint, and alone calls `log`, `tell` and `warn`.
    Ranks* ranks = nullptr;

    /// Other data to validate on, instead of a split.
    Path validation{};
    DataOptions validation_options{.targets = Targets::Required};

    Path checkpoint{};  ///< None if empty. It stays when the run ends, so that a resumed run may have more epochs.
    bool resume = false;
    bool replaces_weights = false;  ///< Whether the result will overwrite the file that the run starts from.

    // If the blueprint has weights.
    bool new_head = false;   ///< Draws the head anew even if the old one fits.
    bool head_only = false;  ///< Freezes the other layers for this run.

    Callbacks callbacks{};
    std::function<void(const Model& model, Index fold, Index training, Index validation)> on_start{};
    std::function<void(const Json&)> log{};          ///< Such as `json_lines(path, warn)`.
    std::function<void(const std::string&)> tell{};  ///< Hears of new heads, and of what becomes of checkpoints.
    std::function<void(const std::string&)> warn = print_warning;
};

struct Run {
    Model model;
    History history{};
    bool is_checkpointed = false;  ///< Whether the checkpoint holds the state at the end.

    // What the model is best judged on: the validation samples or, failing those, the training samples.
    Dataset data{};
    Samples samples{};
    bool is_validated = false;
    std::unique_ptr<DataSource> validation_source{};  ///< If they are not of the training data's source.
};

/// Splits the data, fits the preprocessing to the training samples alone, and trains. Calls `take_dataset`.
Run train_model(Blueprint blueprint, DataSource& data, const RunOptions& options = {});

struct CrossValidation {
    struct Figure {
        std::string name;
        std::vector<double> values{};  ///< Of each fold; NaN where it has none.
        double mean = 0;
        double deviation = 0;  ///< The standard deviation of a sample.
    };

    std::vector<Assessment> folds;  ///< Fewer than were asked for, if the run was stopped.

    [[nodiscard]] std::vector<Figure> figures() const;
};

/// Makes a whole run, with its own preprocessing and validation split, without each fold in turn, and then judges the
/// model on that fold.
CrossValidation cross_validate(const Blueprint& blueprint, const DataSource& data, Index folds,
                               const RunOptions& options = {});

/// Where `cross_validate` keeps the checkpoint of a fold, from 1.
Path checkpoint_of_fold(const Path& checkpoint, Index fold);

}  // namespace lamina
