#include <lamina/framework/tensor/base64.h>
#include <lamina/serialization/picture_file.h>
#include <lamina/serialization/report/chart.h>
#include <lamina/serialization/report/page_parts.h>

#include <algorithm>
#include <cmath>

namespace lamina {
namespace {

constexpr size_t most_rows = 40;
constexpr size_t most_classes_in_matrix = 30;
constexpr size_t most_scatter_plots = 6;

std::string count_text(Index count) { return readable(static_cast<double>(count)); }

/// With many entries, only those with the lowest `score`; the title then says so.
template <class Entry>
std::vector<Entry> weakest(std::vector<Entry> entries, double Entry::* score, std::string& title) {
    if (entries.size() <= most_rows) return entries;
    title += fmt::format(": the weakest {} of {}", most_rows, entries.size());
    std::ranges::stable_sort(entries, {}, score);
    entries.resize(most_rows);
    return entries;
}

Markup class_table(const ClassScores& scores) {
    std::string title = "By class";
    TextRows rows{{"Class", "Samples", "Precision", "Recall", "F1", "ROC AUC"}};
    for (const ClassScores::Class& scored : weakest(scores.classes, &ClassScores::Class::f1, title))
        rows.push_back({scored.name, count_text(scored.support), percent(scored.precision), percent(scored.recall),
                        percent(scored.f1), scored.roc_auc ? fmt::format("{:.4f}", *scored.roc_auc) : ""});
    return table_card(title, rows);
}

Markup commonest_confusions(const ClassScores& scores) {
    std::vector<std::pair<std::pair<Index, Index>, Index>> cells(scores.confusion.begin(), scores.confusion.end());
    std::erase_if(cells, [](const auto& cell) { return cell.first.first == cell.first.second; });
    std::ranges::stable_sort(cells, std::greater(), [](const auto& cell) { return cell.second; });
    cells.resize(std::min(cells.size(), most_rows));
    TextRows rows{{"Actual", "Predicted", "Samples"}};
    for (const auto& [cell, count] : cells)
        rows.push_back({scores.classes[cell.first].name, scores.classes[cell.second].name, count_text(count)});
    return table_card("The commonest confusions", rows, 2);
}

Markup confusion_matrix(const ClassScores& scores) {
    const Index classes = std::ssize(scores.classes);
    Markup headings;
    Markup rows;
    for (Index actual = 0; actual < classes; ++actual) {
        const ClassScores::Class& scored = scores.classes[actual];
        const Markup heading = Markup().add(R"(<th title="{0}"><div>{0}</div></th>)", scored.name);
        headings.add("{}", heading);
        rows.add("<tr>{}", heading);
        for (Index predicted = 0; predicted < classes; ++predicted) {
            const Index count = scores.count(actual, predicted);
            const double share = count == 0 ? 0 : static_cast<double>(count) / static_cast<double>(scored.support);
            rows.add(R"html(<td style="background: rgb(var(--{}) / {:.2f})">{}</td>)html",
                     actual == predicted ? "hit" : "miss", 0.6 * std::sqrt(share), count == 0 ? "" : count_text(count));
        }
        rows.add("</tr>");
    }
    return Markup().add(
        R"(<figure class="{}"><figcaption><b>Confusion matrix</b><span>rows are actual, columns predicted</span>)"
        R"(</figcaption><table class="matrix"><thead><tr><th></th>{}</tr></thead>{}</table></figure>)",
        classes > 10 ? "wide" : "", headings, rows);
}

/// The first input of a sample as a PNG file in base 64; empty unless it is a picture.
std::string thumbnail(const Report& report, Index sample) {
    constexpr Index longest_side = 512;
    const Shape& shape = report.model.network.graph().inputs().front().shape;
    if (!report.data || shape.rank() != 3 || (shape[2] != 1 && shape[2] != 3)) return {};
    if (std::min(shape[0], shape[1]) < 2 || std::max(shape[0], shape[1]) > longest_side) return {};

    // As one grey picture, the colours share a scale and stay interleaved.
    const Tensor values = report.data->sample(sample).inputs.front().values;
    Picture picture = grey_pictures(values.reshaped({1, shape[0], shape[1] * shape[2], 1})).cells.front();
    picture.width = shape[1];
    picture.channels = shape[2];
    const std::string file = encode_png(picture);
    return to_base64(std::as_bytes(std::span(file)));
}

/// `rows` has headings and then a row for each outcome, and gets the samples' labels as its first column.
Markup worst_samples(const Report& report, const WorstOutcomes& worst, TextRows rows, size_t text_columns) {
    if (worst.empty()) return {};
    Markup gallery;
    rows.front().insert(rows.front().begin(), "Sample");
    for (size_t i = 0; i < worst.size(); ++i) {
        std::vector<std::string>& row = rows[i + 1];
        const Index sample = worst[i].sample;
        row.insert(row.begin(), report.source ? report.source->label(sample) : fmt::format("sample {}", sample));
        const std::string picture = thumbnail(report, sample);
        if (picture.empty()) continue;
        gallery.add(R"(<div><img alt="" src="data:image/png;base64,{}"><b>{}</b>)", picture, row.front());
        for (size_t column = 1; column < row.size(); ++column)
            gallery.add("<br><span>{}</span> {}", rows.front()[column], row[column]);
        gallery.add("</div>");
    }
    if (gallery.text().empty()) return table_card("The worst samples", rows, text_columns + 1, true);
    return Markup().add(R"(<figure class="wide"><figcaption><b>The worst samples</b></figcaption>)"
                        R"(<div class="gallery">{}</div></figure>)",
                        gallery);
}

Markup cards_of(const Report& report, const ClassScores& scores) {
    const auto name = [&](double number) { return scores.classes[static_cast<size_t>(number)].name; };
    TextRows rows{{"Actual", "Predicted", "Confidence"}};
    for (const Outcome& outcome : scores.worst)
        rows.push_back({name(outcome.actual), name(outcome.predicted), percent(outcome.confidence)});
    return Markup().add(
        "{}{}{}",
        scores.classes.size() > most_classes_in_matrix ? commonest_confusions(scores) : confusion_matrix(scores),
        class_table(scores), worst_samples(report, scores.worst, rows, 2));
}

Markup scatter_plots(const ValueScores& scores) {
    const size_t plots = scores.columns.size() > most_scatter_plots ? 1 : scores.columns.size();
    Markup cards;
    for (size_t plot = 0; plot < plots; ++plot) {
        Chart chart{.title = "Predicted against actual",
                    .kind = Chart::Kind::Agreement,
                    .x_name = "actual",
                    .series = {{""}},
                    .mark_name = "exact"};
        if (plots > 1) chart.title += ": " + scores.columns[plot].name;
        for (const Outcome& example : scores.examples)
            if (static_cast<size_t>(example.column) % plots == plot)
                chart.series.front().points.push_back({example.actual, example.predicted});
        cards.add("{}", chart.draw());
    }
    return cards;
}

Markup cards_of(const Report& report, const ValueScores& scores) {
    std::string title = "By target";
    TextRows errors{{"Target", "MAE", "RMSE", "R²"}};
    for (const ValueScores::Errors& column : weakest(scores.columns, &ValueScores::Errors::r2, title))
        errors.push_back({column.name, readable(column.mae), readable(column.rmse), fmt::format("{:.4f}", column.r2)});

    const auto precise = [](double value) {
        return std::abs(value) < 1e6 ? fmt::format("{:.6g}", value) : readable(value);
    };
    TextRows rows{{"Target", "Actual", "Predicted", "Error"}};
    for (const Outcome& outcome : scores.worst)
        rows.push_back({scores.columns[outcome.column].name, precise(outcome.actual), precise(outcome.predicted),
                        readable(outcome.predicted - outcome.actual)});
    const bool names_targets = scores.columns.size() > 1;
    for (std::vector<std::string>& row : rows)
        if (!names_targets) row.erase(row.begin());
    return Markup().add("{}{}{}", scatter_plots(scores), table_card(title, errors),
                        worst_samples(report, scores.worst, rows, names_targets ? 1 : 0));
}

}  // namespace

Markup table_card(const std::string& title, const TextRows& rows, size_t text_columns, bool is_wide) {
    Markup table;
    for (const std::vector<std::string>& row : rows) {
        table.add("<tr>");
        for (size_t column = 0; column < row.size(); ++column)
            table.add(R"(<{0} class="{1}">{2}</{0}>)", &row == rows.data() ? "th" : "td",
                      column < text_columns ? "text" : "", row[column]);
        table.add("</tr>\n");
    }
    return Markup().add(R"(<figure class="{}"><figcaption><b>{}</b></figcaption><table>{}</table></figure>)",
                        is_wide ? "wide" : "", title, table);
}

Markup score_cards(const Report& report, const Assessment::Part& part) {
    if (part.classes) return cards_of(report, *part.classes);
    return part.values ? cards_of(report, *part.values) : Markup();
}

std::string percent(double share) { return fmt::format("{:.2f}%", 100 * share); }

}  // namespace lamina
