#include "scores_display.h"

#include "format.h"

#include <fmt/format.h>

#include <cmath>

namespace lamina::program {
namespace {

constexpr size_t most_rows = 100;
constexpr size_t most_classes_in_matrix = 20;

std::string number(double value) {
    if (std::isnan(value)) return {};
    return std::abs(value) < 0.001 && value != 0 ? fmt::format("{:.3e}", value) : fmt::format("{:.4f}", value);
}

std::vector<Column> numbers_after(const std::string& first, const std::vector<std::string>& titles) {
    std::vector<Column> columns{{first}};
    for (const std::string& title : titles) columns.push_back({title, Column::Right});
    return columns;
}

void print_confusion(const ClassScores& scores) {
    const Index classes = std::ssize(scores.classes);
    std::vector<std::string> names;
    Rows rows;
    for (Index actual = 0; actual < classes; ++actual) {
        rows.push_back({names.emplace_back(scores.classes[actual].name)});
        for (Index predicted = 0; predicted < classes; ++predicted)
            rows.back().push_back(grouped(scores.count(actual, predicted)));
    }
    fmt::print("\n");
    print_table(numbers_after("Actual \\ predicted", names), rows);
}

void print(const ClassScores& scores) {
    std::vector<ClassScores::Class> listed;
    if (scores.classes.size() <= most_rows) listed = scores.classes;
    listed.emplace_back(scores.macro).name = "(mean)";
    Rows rows;
    for (const ClassScores::Class& scored : listed)
        rows.push_back({scored.name, grouped(scored.support), number(scored.precision), number(scored.recall),
                        number(scored.f1), scored.roc_auc ? number(*scored.roc_auc) : ""});
    print_table(numbers_after("Class", {"Samples", "Precision", "Recall", "F1", "ROC AUC"}), rows);
    if (scores.classes.size() <= most_classes_in_matrix) print_confusion(scores);
}

void print(const ValueScores& scores) {
    std::vector<ValueScores::Errors> listed;
    if (scores.columns.size() <= most_rows) listed = scores.columns;
    if (listed.size() != 1) listed.emplace_back(scores.overall).name = "(all)";
    Rows rows;
    for (const auto& [name, mae, rmse, r2] : listed) rows.push_back({name, number(mae), number(rmse), number(r2)});
    print_table(numbers_after("Target", {"MAE", "RMSE", "R2"}), rows);
}

}  // namespace

void print_scores(const Assessment& assessment) {
    for (const Assessment::Part& part : assessment.parts) {
        fmt::print("\n{}", assessment.parts.size() > 1 ? part.name + '\n' : "");
        if (part.classes) print(*part.classes);
        if (part.values) print(*part.values);
    }
}

void print_folds(const CrossValidation& result) {
    std::vector<std::string> titles{"Mean", "Deviation"};
    for (size_t fold = 1; fold <= result.folds.size(); ++fold) titles.push_back(fmt::format("Fold {}", fold));
    Rows rows;
    for (const CrossValidation::Figure& figure : result.figures()) {
        rows.push_back({figure.name, number(figure.mean), number(figure.deviation)});
        for (const double value : figure.values) rows.back().push_back(number(value));
    }
    print_table(numbers_after("Cross-validation", titles), rows);
}

}  // namespace lamina::program
