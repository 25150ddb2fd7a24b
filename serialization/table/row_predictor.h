#pragma once

#include <lamina/serialization/model.h>

#include <memory>
#include <span>
#include <string_view>

namespace lamina {

/// Predicts for one row at a time with a model that was trained on a table, from cells as that table had them. The
/// model must outlive it. For one thread at a time.
class RowPredictor {
public:
    /// What the model says of one target. The views last until the next prediction.
    struct Prediction {
        std::string target;
        double value = 0;          ///< In the target's units; for classes, the probability of `label`.
        std::string_view label{};  ///< The likeliest class.

        /// Of each class, in the order of `classes`. Empty for a number.
        std::span<const double> probabilities{};
        std::span<const std::string> classes{};
    };

    explicit RowPredictor(const Model& model);
    explicit RowPredictor(const Model&& model) = delete;
    ~RowPredictor();
    RowPredictor(const RowPredictor&) = delete;
    RowPredictor& operator=(const RowPredictor&) = delete;

    /// Fills a cell, until it is set again. NaN, "" and "NA" are missing cells. False for a category that training did
    /// not see, which counts as a blend of the known ones.
    bool set(std::string_view column, double number);
    bool set(std::string_view column, std::string_view text);

    /// One for each target. Every input column must have been set.
    std::span<const Prediction> predict();

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace lamina
