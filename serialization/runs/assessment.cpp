#include <lamina/framework/core/fail.h>
#include <lamina/framework/data/dataset.h>
#include <lamina/framework/data/split.h>
#include <lamina/framework/objective/criterion.h>
#include <lamina/framework/workspace/feed.h>
#include <lamina/serialization/answers.h>
#include <lamina/serialization/predictions.h>
#include <lamina/serialization/runs/assessment.h>
#include <lamina/serialization/runs/history_json.h>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <cmath>

namespace lamina {
namespace {

using Strings = std::vector<std::string>;

constexpr Index most_labels = 64;
constexpr Index most_listed = 1000;  // Classes in a confusion matrix, or columns of values.

/// The names if there are that many, and otherwise numbers.
Strings names_or_numbers(Strings names, Index count) {
    if (std::ssize(names) == count) return names;
    names.clear();
    for (Index i = 0; i < count; ++i) names.push_back(std::to_string(i));
    return names;
}

Strings class_names(const Model& model, const Loss& loss) {
    const Strings targets = target_names(model, loss.output());
    if (targets.size() == 1)
        for (const TableEncoding::Target& target : table_of(model)->targets)
            if (target.name == targets.front()) return target.classes;
    return loss.output() == 0 ? model.classes : Strings();
}

std::vector<ValueTally::Column> value_columns(const Model& model, const Loss& loss) {
    const Index width = loss.target_shape().size();
    const auto units_of = [&](double value) {
        return in_target_units(model, Tensor::from({1, width}, std::vector(width, value)), loss.output())
            .to_vector<double>();
    };
    const std::vector<double> zeros = units_of(0);
    const std::vector<double> ones = units_of(1);
    std::vector<ValueTally::Column> columns;
    for (std::string& name : names_or_numbers(target_names(model, loss.output()), width))
        columns.push_back({std::move(name), zeros[columns.size()], ones[columns.size()] - zeros[columns.size()]});
    return columns;
}

/// Scores the predictions of one loss's output.
class Judge {
public:
    Judge(const Model& model, const Loss& loss, Tensor targets, Index samples)
        : loss_(loss), targets_(std::move(targets)), actual_(loss.target_shape().size()), names_{loss.output_name()} {
        const Index width = std::ssize(actual_);
        const Index last_axis = model.network.output_shape(loss.output()).back();
        if (!loss.has_accuracy()) {
            values_.emplace(value_columns(model, loss), samples);
        } else if (loss.classifies() || width == 1) {
            classes_.emplace_back(names_or_numbers(class_names(model, loss), loss.classifies() ? last_axis : 2),
                                  samples * width);
        } else if (width == last_axis && width <= most_labels) {
            const Strings columns = target_names(model, loss.output());
            names_ = names_or_numbers(columns.empty() ? class_names(model, loss) : columns, width);
            for (std::string& name : names_) name = fmt::format("{}.{}", loss.output_name(), name);
            classes_.assign(width, ClassTally({"no", "yes"}, samples));
        } else {
            classes_.emplace_back(Strings{"no", "yes"}, samples * width);
        }
    }

    void add_batch(SampleSpan batch, ForwardPropagation& forward) {
        const TensorView outputs = forward.output(loss_.output());
        predicted_.resize(outputs.size() / std::ssize(batch));
        for (Index i = 0; i < std::ssize(batch); ++i) {
            copy(outputs.slice(i, 1), TensorView::of(predicted_.data(), {std::ssize(predicted_)}));
            copy(targets_.slice(batch[i], 1), TensorView::of(actual_.data(), {std::ssize(actual_)}));
            if (!std::ranges::all_of(predicted_, [](double value) { return std::isfinite(value); }))
                fail("the output '{}' is not finite for sample {}; check the weights, or use a wider precision",
                     loss_.output_name(), batch[i]);
            add(batch[i]);
        }
    }

    void report(Assessment& assessment) const {
        for (size_t i = 0; i < classes_.size(); ++i) assessment.parts.push_back({names_[i], classes_[i].scores()});
        if (!values_) return;
        const ValueScores scores = values_->scores();
        assessment.parts.push_back({.name = names_.front(), .values = scores});
        if (assessment.metrics.outputs.empty()) assessment.metrics.r2 = scores.overall.r2;
        for (Metrics::Output& output : assessment.metrics.outputs)
            if (output.name == loss_.output_name()) output.r2 = scores.overall.r2;
    }

private:
    void add(Index sample) {
        if (values_) {
            values_->add(sample, predicted_, actual_);
            return;
        }
        const size_t scores = predicted_.size() / actual_.size();
        for (size_t i = 0; i < actual_.size(); ++i) {
            if (loss_.classifies() && actual_[i] == padding_id) continue;
            ClassTally& tally = classes_[i % classes_.size()];
            const auto column = static_cast<Index>(i);
            if (loss_.classifies())
                tally.add(sample, column, std::span(predicted_).subspan(i * scores, scores), std::lround(actual_[i]));
            else
                tally.add(sample, column, std::array{0.0, predicted_[i]}, Index{actual_[i] > 0.5});
        }
    }

    const Loss& loss_;
    Tensor targets_;
    std::vector<double> actual_;
    std::vector<double> predicted_;
    Strings names_;
    std::vector<ClassTally> classes_;
    std::optional<ValueTally> values_;
};

Json figures_of(const ClassScores::Class& scored) {
    Json json{{"precision", scored.precision}, {"recall", scored.recall}, {"f1", scored.f1}};
    if (scored.roc_auc) json["roc_auc"] = *scored.roc_auc;
    return json;
}

Json figures_of(const ValueScores::Errors& errors) {
    return {{"mae", errors.mae}, {"rmse", errors.rmse}, {"r2", errors.r2}};
}

Json figures_of(const Assessment::Part& part) {
    Json json = part.values ? figures_of(part.values->overall) : Json();
    if (!part.classes) return json;
    json["accuracy"] = part.classes->accuracy;
    json.update(figures_of(part.classes->macro));
    return json;
}

void add_details(Json& json, const ClassScores& scores) {
    for (const ClassScores::Class& scored : scores.classes) {
        Json& entry = json["classes"].emplace_back(Json{{"name", scored.name}, {"support", scored.support}});
        entry.update(figures_of(scored));
    }
    if (std::ssize(scores.classes) > most_listed) return;
    std::vector matrix(scores.classes.size(), std::vector<Index>(scores.classes.size()));
    for (const auto& [cell, count] : scores.confusion) matrix[cell.first][cell.second] = count;
    json["confusion_matrix"] = matrix;
}

void add_details(Json& json, const ValueScores& scores) {
    if (std::ssize(scores.columns) > most_listed) return;
    for (const ValueScores::Errors& column : scores.columns)
        json["targets"].emplace_back(Json{{"name", column.name}}).update(figures_of(column));
}

}  // namespace

std::vector<Assessment::Figure> Assessment::figures() const {
    std::vector<Figure> figures{{"loss", metrics.loss}};
    for (const Part& part : parts) {
        const Json json = figures_of(part);
        for (const auto& item : json.items())
            figures.push_back({(parts.size() > 1 ? part.name + ' ' : "") + item.key(), item.value().get<double>()});
    }
    return figures;
}

Json Assessment::to_JSON() const {
    Json json = lamina::to_JSON(metrics);
    for (const Part& part : parts) {
        Json& entry = parts.size() > 1 ? json["outputs"][part.name] : json;
        entry.update(figures_of(part));
        if (part.classes) add_details(entry, *part.classes);
        if (part.values) add_details(entry, *part.values);
    }
    return json;
}

Assessment assess(const Model& model, const Dataset& data, SampleSpan samples, Index batch_size) {
    if (!model.training) fail("the model names no loss to be judged by; give it a training block");
    const Criterion criterion(model.training->loss, model.network);
    data.check(model.network, &criterion);
    if (samples.empty()) return assess(model, data, in_order(data.size()), batch_size);
    check_samples(samples, data.size());

    // A language model's classes are its whole vocabulary, and scores for each would tell little at great cost.
    const bool models_language = predicted_vocabulary(model) != nullptr;
    std::vector<Judge> judges;
    for (const Loss& loss : criterion.losses())
        if (!models_language) judges.emplace_back(model, loss, data.targets_of(loss, criterion), std::ssize(samples));

    ForwardPropagation forward(model.network);
    Feed feed(forward, make_resident(data, model.network.execution().device), std::ssize(samples),
              {.batch_size = batch_size, .loss = &criterion});
    for (feed.start(samples); !feed.done();) {
        const Index first = feed.taken();
        const SampleSpan batch = samples.subspan(first, feed.step());
        for (Judge& judge : judges) judge.add_batch(batch, forward);
    }

    Assessment assessment{criterion.metrics(forward.counters()), {}};
    for (const Judge& judge : judges) judge.report(assessment);
    return assessment;
}

}  // namespace lamina
