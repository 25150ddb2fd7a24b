#pragma once

// How good predictions are, in the figures that people judge a model by.

#include <lamina/framework/core/index.h>

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace lamina {

/// One prediction beside its target.
struct Outcome {
    Index sample = 0;
    Index column = 0;   ///< Which of the sample's predictions it is.
    double actual = 0;  ///< A class's number or a value.
    double predicted = 0;
    double confidence = 0;  ///< The probability given to the predicted class.
    double badness = 0;     ///< The cross-entropy, or the absolute error as the network sees it.
};

/// Keeps the outcomes of the greatest badness, the worst first.
class WorstOutcomes : public std::vector<Outcome> {
public:
    static constexpr size_t most = 24;
    void offer(const Outcome& outcome);
};

struct ClassScores {
    /// A ratio with nothing to divide by is 0.
    struct Class {
        std::string name;
        Index support = 0;  ///< How often it is the actual class.
        double precision = 0;
        double recall = 0;
        double f1 = 0;
        std::optional<double> roc_auc{};  ///< Against all the others. Absent unless both it and they occur.
    };

    double accuracy = 0;
    std::vector<Class> classes{};
    Class macro{};  ///< The plain mean over the classes that occur or are predicted.
    std::map<std::pair<Index, Index>, Index> confusion{};  ///< Counts by actual and predicted class, without zeros.
    WorstOutcomes worst{};                                 ///< Among the wrong ones.

    [[nodiscard]] Index count(Index actual, Index predicted) const;
};

class ClassTally {
public:
    /// ROC AUC needs every score at once. It is left out beyond this many.
    static constexpr Index most_scores = Index{1} << 28;

    /// Expects that many calls of `add`.
    ClassTally(std::vector<std::string> names, Index predictions);

    /// Takes a logit for each class.
    void add(Index sample, Index column, std::span<const double> logits, Index actual);
    [[nodiscard]] ClassScores scores() const;

private:
    [[nodiscard]] std::optional<double> roc_auc(size_t position) const;

    ClassScores counted_;
    std::vector<std::int32_t> actual_;
    std::vector<std::vector<float>> log_odds_;  // By class, and then as `actual_`.
    std::vector<double> shares_;
};

struct ValueScores {
    struct Errors {
        std::string name;
        double mae = 0;
        double rmse = 0;
        double r2 = 0;
    };

    Errors overall{};  ///< Its R² weights the columns by their variance as the network sees them.
    std::vector<Errors> columns{};
    std::vector<Outcome> examples{};  ///< Evenly spread, and few enough to draw.
    WorstOutcomes worst{};            ///< The worst column of each sample.
};

class ValueTally {
public:
    /// The scores are of `offset + scale * value`.
    struct Column {
        std::string name;
        double offset = 0;
        double scale = 1;
    };

    /// Expects that many calls of `add`.
    ValueTally(std::vector<Column> columns, Index samples);

    void add(Index sample, std::span<const double> predicted, std::span<const double> actual);
    [[nodiscard]] ValueScores scores() const;

private:
    struct Sums {
        double absolute_error = 0;
        double squared_error = 0;
        double mean = 0;
        double squared_deviation = 0;
    };

    std::vector<Column> columns_;
    std::vector<Sums> sums_;
    Index example_stride_;
    Index samples_ = 0;
    ValueScores kept_;
};

}  // namespace lamina
