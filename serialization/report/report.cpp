#include <lamina/framework/core/spelling.h>
#include <lamina/framework/device/backend.h>
#include <lamina/serialization/atomic_file.h>
#include <lamina/serialization/report/chart.h>
#include <lamina/serialization/report/page_parts.h>
#include <lamina/serialization/report/style.h>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <cmath>

namespace lamina {
namespace {

struct FigureStyle {
    std::string_view key;
    std::string_view name;
    bool is_share = false;
};

constexpr std::array<FigureStyle, 8> figure_styles{{{"accuracy", "accuracy", true},
                                                    {"precision", "mean precision", true},
                                                    {"recall", "mean recall", true},
                                                    {"f1", "mean F1", true},
                                                    {"roc_auc", "mean ROC AUC"},
                                                    {"mae", "MAE"},
                                                    {"rmse", "RMSE"},
                                                    {"r2", "R²"}}};

/// A figure's name and value as people read them.
std::pair<std::string, std::string> shown(const std::string& name, double value) {
    const size_t start = name.rfind(' ') + 1;
    for (const FigureStyle& style : figure_styles)
        if (name.substr(start) == style.key)
            return {name.substr(0, start).append(style.name), style.is_share ? percent(value) : readable(value)};
    return {name, readable(value)};
}

void add_tile(Markup& tiles, const std::string& name, const std::string& value) {
    tiles.add("<div><span>{}</span><b>{}</b></div>", name, value);
}

Markup section(const std::string& title, const Markup& cards) {
    return Markup().add("<h2>{}</h2><div class=\"cards\">{}</div>\n", title, cards);
}

Markup overview(const Report& report) {
    Markup tiles;
    for (const auto& [key, value] : report.assessment.figures()) {
        const auto [name, text] = shown(key, value);
        add_tile(tiles, name, text);
    }
    const std::string weights = report.history ? fmt::format(", with the weights of epoch {} of {}",
                                                             report.history->kept_epoch, report.history->epochs.size())
                                               : "";
    return Markup().add(R"(<h1>{}</h1><p>On {} {}{}.</p><div class="tiles">{}</div>)", report.title,
                        readable(static_cast<double>(report.assessment.metrics.samples)), report.samples, weights,
                        tiles);
}

/// Training and validation, over the epochs for which `figure` gives a value.
Markup curves(const History& history, const std::string& title, Chart::Kind kind,
              const std::function<std::optional<double>(const Metrics&)>& figure) {
    Chart chart{.title = title, .kind = kind, .series = {{"training"}, {"validation"}}, .mark_name = "kept"};
    for (const Progress& epoch : history.epochs) {
        const auto x = static_cast<double>(epoch.epoch);
        if (const auto y = figure(epoch.training)) chart.series[0].points.push_back({x, *y});
        if (!epoch.validation) continue;
        if (const auto y = figure(*epoch.validation)) chart.series[1].points.push_back({x, *y});
        chart.marked_x = static_cast<double>(history.kept_epoch);
    }
    return chart.draw();
}

Markup curve(const History& history, const std::string& title, const std::function<double(const Progress&)>& figure) {
    Chart chart{.title = title, .kind = Chart::Kind::FromZero, .series = {{""}}};
    for (const Progress& epoch : history.epochs)
        if (epoch.training.samples == epoch.samples)
            chart.series[0].points.push_back({static_cast<double>(epoch.epoch), figure(epoch)});
    return chart.draw();
}

Markup learning(const Report& report, const History& history) {
    const auto in_percent = [](const std::optional<double>& share) {
        return share ? std::optional(100 * *share) : share;
    };
    Markup cards;
    cards.add("{}{}", curves(history, "Loss", Chart::Kind::Logarithm, &Metrics::loss),
              curves(history, "Accuracy, %", Chart::Kind::Curves,
                     [&](const Metrics& of) { return in_percent(of.accuracy); }));
    const std::vector<Metrics::Output>& outputs = report.assessment.metrics.outputs;
    for (size_t i = 0; i < outputs.size(); ++i)
        cards.add("{}{}",
                  curves(history, "Loss of " + outputs[i].name, Chart::Kind::Logarithm,
                         [&](const Metrics& of) { return of.outputs.at(i).loss; }),
                  curves(history, "Accuracy of " + outputs[i].name + ", %", Chart::Kind::Curves,
                         [&](const Metrics& of) { return in_percent(of.outputs.at(i).accuracy); }));
    if (std::ranges::adjacent_find(history.epochs, std::not_equal_to(), &Progress::learning_rate) !=
        history.epochs.end())
        cards.add("{}", curve(history, "Learning rate at the end of each epoch", &Progress::learning_rate));
    return section("Learning", cards);
}

Markup folds(const CrossValidation& result) {
    TextRows rows{{"", "Mean", "Deviation"}};
    for (size_t fold = 1; fold <= result.folds.size(); ++fold) rows.front().push_back(fmt::format("Fold {}", fold));
    for (const CrossValidation::Figure& figure : result.figures()) {
        const auto [name, mean] = shown(figure.name, figure.mean);
        rows.push_back({name, mean, shown(figure.name, figure.deviation).second});
        for (const double value : figure.values)
            rows.back().push_back(std::isnan(value) ? "" : shown(figure.name, value).second);
    }
    return section("Cross-validation", table_card("Each fold, by a model that never saw it", rows, 1, true));
}

Markup network_section(const Model& model) {
    const Network& network = model.network;
    TextRows layers{{"Layer", "Type", "Output", "Parameters"}};
    for (const Graph::Input& input : network.graph().inputs())
        layers.push_back({input.name, "input", to_string(input.shape), ""});
    for (size_t i = 0; i < network.layers().size(); ++i) {
        const Layer& layer = network.layers()[i];
        const LayerDefinition& definition = network.graph().layers()[i];
        const bool reads_previous = definition.from == Names(layers.back().front());
        layers.push_back({layer.name(),
                          type_with_options(definition) + (reads_previous ? "" : " ← " + join(definition.from)),
                          to_string(layer.output_shape()), readable(static_cast<double>(layer.parameter_count()))});
    }
    Markup cards = table_card(readable(static_cast<double>(network.parameter_count())) + " parameters", layers, 2);

    TextRows settings{{"Setting", "Value"}};
    const Json training = model.training ? model.training->to_JSON() : Json::object();
    for (const auto& item : training.items()) {
        std::string text = item.value().dump();
        std::erase_if(text, [](char letter) { return letter == '"' || letter == '{' || letter == '}'; });
        for (size_t at = 0; (at = text.find_first_of(",:", at)) != std::string::npos;) text.insert(++at, 1, ' ');
        settings.push_back({item.key(), text});
    }
    return section("Network", cards.add("{}", table_card("Training", settings, 2)));
}

Markup speed(const Model& model, const History& history) {
    const Execution& execution = model.network.execution();
    const TextRows rows{{"", ""},
                        {"Device", Backend::of(execution.device).name()},
                        {"Precision", std::string(to_string(execution.precision))},
                        {"Threads", std::to_string(execution.threads)},
                        {"Seconds", readable(history.seconds)},
                        {"Samples a second", readable(history.samples_per_second())}};
    return section("Speed",
                   Markup().add("{}{}", curve(history, "Training samples a second", &Progress::samples_per_second),
                                table_card("The whole run, with validation and checkpoints", rows, 2)));
}

}  // namespace

std::string type_with_options(const LayerDefinition& layer) {
    return layer.settings.type() + (layer.activation.empty() ? "" : " + " + layer.activation) +
           (layer.frozen ? ", frozen" : "");
}

void write_report(const Path& path, const Report& report) {
    Markup page;
    page.add(R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<title>{}</title><style>{}</style></head><body>
{})",
             report.title, Markup().add(report_style), overview(report));
    if (report.cross_validation) page.add("{}", folds(*report.cross_validation));
    if (report.history) page.add("{}", learning(report, *report.history));
    for (const Assessment::Part& part : report.assessment.parts)
        page.add("{}", section(report.assessment.parts.size() > 1 ? "Predictions of " + part.name : "Predictions",
                               score_cards(report, part)));
    page.add("{}", network_section(report.model));
    if (report.history) page.add("{}", speed(report.model, *report.history));
    page.add("</body></html>\n");
    write_atomically(path, [&](const ByteWriter& file) { file.write(page.text()); });
}

}  // namespace lamina
