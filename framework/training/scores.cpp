#include <lamina/framework/core/parallel.h>
#include <lamina/framework/core/workers.h>
#include <lamina/framework/training/scores.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace lamina {
namespace {

double ratio(Index part, Index whole) {
    return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

// Constant targets leave nothing to explain; they score 1 if hit exactly, and otherwise 0.
double r2_of(double squared_error, double squared_deviation) {
    return squared_deviation > 0 ? 1 - squared_error / squared_deviation : static_cast<double>(squared_error == 0);
}

/// Shares no factor with the number of columns, so that every column gets its examples.
Index stride_between_examples(Index samples, Index columns) {
    constexpr Index most_examples = 4000;
    Index stride = std::max<Index>(1, divide_up(samples * columns, most_examples));
    while (std::gcd(stride, columns) > 1) ++stride;
    return stride;
}

ClassScores::Class macro_mean(const std::vector<ClassScores::Class>& classes, Index present) {
    ClassScores::Class mean{.name = "macro"};
    const auto ranked = std::ranges::count_if(classes, [](const auto& scored) { return scored.roc_auc.has_value(); });
    for (const ClassScores::Class& scored : classes) {
        mean.support += scored.support;
        mean.precision += scored.precision / static_cast<double>(present);
        mean.recall += scored.recall / static_cast<double>(present);
        mean.f1 += scored.f1 / static_cast<double>(present);
        if (scored.roc_auc) mean.roc_auc = mean.roc_auc.value_or(0) + *scored.roc_auc / static_cast<double>(ranked);
    }
    return mean;
}

}  // namespace

void WorstOutcomes::offer(const Outcome& outcome) {
    if (size() == most && outcome.badness <= back().badness) return;
    insert(std::ranges::upper_bound(*this, outcome.badness, std::greater(), &Outcome::badness), outcome);
    if (size() > most) pop_back();
}

Index ClassScores::count(Index actual, Index predicted) const {
    const auto found = confusion.find({actual, predicted});
    return found == confusion.end() ? 0 : found->second;
}

ClassTally::ClassTally(std::vector<std::string> names, Index predictions) : shares_(names.size()) {
    for (std::string& name : names) counted_.classes.push_back({.name = std::move(name)});
    if (predictions <= most_scores / std::ssize(names)) log_odds_.resize(names.size());
    for (std::vector<float>& scores : log_odds_) scores.reserve(predictions);
}

void ClassTally::add(Index sample, Index column, std::span<const double> logits, Index actual) {
    const Index predicted = std::ranges::max_element(logits) - logits.begin();
    double others = 0;
    for (Index i = 0; i < std::ssize(logits); ++i) {
        shares_[i] = std::exp(logits[i] - logits[predicted]);
        if (i != predicted) others += shares_[i];
    }

    ++counted_.confusion[{actual, predicted}];
    if (predicted != actual)
        counted_.worst.offer({sample, column, static_cast<double>(actual), static_cast<double>(predicted),
                              1 / (1 + others), logits[predicted] - logits[actual] + std::log1p(others)});
    if (log_odds_.empty()) return;

    // These rank as the probabilities do, but do not tie where those round to 1.
    actual_.push_back(static_cast<std::int32_t>(actual));
    for (Index i = 0; i < std::ssize(logits); ++i) {
        const double rest = i == predicted ? others : 1 + (others - shares_[i]);
        log_odds_[i].push_back(static_cast<float>(logits[i] - logits[predicted] - std::log(rest)));
    }
}

// The chance that one of the class outscores one of the others, with ties counting half.
std::optional<double> ClassTally::roc_auc(size_t position) const {
    if (log_odds_.empty()) return std::nullopt;
    const std::vector<float>& scores = log_odds_[position];
    const auto is_member = [&](size_t i) { return std::cmp_equal(actual_[i], position); };
    std::vector<float> members;
    for (size_t i = 0; i < scores.size(); ++i)
        if (is_member(i)) members.push_back(scores[i]);
    if (members.empty() || members.size() == scores.size()) return std::nullopt;
    std::ranges::sort(members);

    Index half_wins = 0;
    for (size_t i = 0; i < scores.size(); ++i) {
        if (is_member(i)) continue;
        const auto ties = std::ranges::equal_range(members, scores[i]);
        half_wins += 2 * (members.end() - ties.end()) + std::ssize(ties);
    }
    return ratio(half_wins, 2 * std::ssize(members) * (std::ssize(scores) - std::ssize(members)));
}

ClassScores ClassTally::scores() const {
    ClassScores scores = counted_;
    std::vector<Index> predictions(scores.classes.size());
    for (const auto& [cell, count] : scores.confusion) {
        scores.classes[cell.first].support += count;
        predictions[cell.second] += count;
    }

    Index all_hits = 0;
    Index present = 0;
    for (Index i = 0; i < std::ssize(predictions); ++i) {
        ClassScores::Class& scored = scores.classes[i];
        const Index hits = scores.count(i, i);
        scored.precision = ratio(hits, predictions[i]);
        scored.recall = ratio(hits, scored.support);
        scored.f1 = ratio(2 * hits, predictions[i] + scored.support);
        all_hits += hits;
        present += Index{predictions[i] + scored.support > 0};
    }
    share_out(std::ssize(predictions), default_thread_count(),
              [&](Index i) { scores.classes[i].roc_auc = roc_auc(i); });
    scores.macro = macro_mean(scores.classes, present);
    scores.accuracy = ratio(all_hits, scores.macro.support);
    return scores;
}

ValueTally::ValueTally(std::vector<Column> columns, Index samples)
    : columns_(std::move(columns)),
      sums_(columns_.size()),
      example_stride_(stride_between_examples(samples, std::ssize(columns_))) {}

void ValueTally::add(Index sample, std::span<const double> predicted, std::span<const double> actual) {
    const Index width = std::ssize(columns_);
    const auto outcome = [&](Index i) {
        const Column& column = columns_[i];
        return Outcome{.sample = sample,
                       .column = i,
                       .actual = column.offset + column.scale * actual[i],
                       .predicted = column.offset + column.scale * predicted[i],
                       .badness = std::abs(predicted[i] - actual[i])};
    };
    const Index first_example = round_up(samples_ * width, example_stride_) - samples_ * width;
    for (Index i = first_example; i < width; i += example_stride_) kept_.examples.push_back(outcome(i));

    ++samples_;
    Index worst = 0;
    for (Index i = 0; i < width; ++i) {
        Sums& sums = sums_[i];
        const double error = std::abs(predicted[i] - actual[i]);
        const double deviation = actual[i] - sums.mean;
        sums.absolute_error += error;
        sums.squared_error += error * error;
        sums.mean += deviation / static_cast<double>(samples_);
        sums.squared_deviation += deviation * (actual[i] - sums.mean);
        if (error > std::abs(predicted[worst] - actual[worst])) worst = i;
    }
    kept_.worst.offer(outcome(worst));
}

ValueScores ValueTally::scores() const {
    ValueScores scores = kept_;
    const auto samples = static_cast<double>(samples_);
    const auto width = static_cast<double>(columns_.size());
    Sums all;
    double mean_square = 0;
    for (size_t i = 0; i < columns_.size(); ++i) {
        const Sums& sums = sums_[i];
        const double scale = std::abs(columns_[i].scale);
        const ValueScores::Errors errors{columns_[i].name, scale * sums.absolute_error / samples,
                                         scale * std::sqrt(sums.squared_error / samples),
                                         r2_of(sums.squared_error, sums.squared_deviation)};
        scores.columns.push_back(errors);
        scores.overall.mae += errors.mae / width;
        mean_square += errors.rmse * errors.rmse / width;
        all.squared_error += sums.squared_error;
        all.squared_deviation += sums.squared_deviation;
    }
    scores.overall.rmse = std::sqrt(mean_square);
    scores.overall.r2 = r2_of(all.squared_error, all.squared_deviation);
    return scores;
}

}  // namespace lamina
