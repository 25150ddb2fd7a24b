#include <lamina/serialization/runs/history_json.h>

#include <nlohmann/json.hpp>

#include <array>

namespace lamina {
namespace {

/// In the order of History::End.
constexpr std::array end_names{"last_epoch", "out_of_patience", "stopped"};

void write(Json& json, const char* key, const std::optional<double>& value) {
    if (value) json[key] = *value;
}

std::optional<double> read(const Json& json, const char* key) {
    return json.contains(key) && json[key].is_number() ? std::optional(json[key].get<double>()) : std::nullopt;
}

template <class Figures>
Json figures_of(const Figures& figures) {
    Json json{{"loss", figures.loss}};
    write(json, "accuracy", figures.accuracy);
    write(json, "r2", figures.r2);
    return json;
}

Metrics metrics_from_JSON(const Json& json) {
    Metrics metrics{.samples = json.at("samples").get<Index>(),
                    .loss = json.at("loss").get<double>(),
                    .accuracy = read(json, "accuracy"),
                    .l1_penalty = read(json, "l1_penalty"),
                    .l2_penalty = read(json, "l2_penalty")};
    if (!json.contains("outputs")) return metrics;
    for (const auto& output : json["outputs"].items())
        metrics.outputs.push_back(
            {output.key(), output.value().at("loss").get<double>(), read(output.value(), "accuracy")});
    return metrics;
}

Progress epoch_from_JSON(const Json& json) {
    Progress epoch{.epoch = json.at("epoch").get<Index>(),
                   .seconds = json.at("seconds").get<double>(),
                   .training = metrics_from_JSON(json.at("training")),
                   .learning_rate = json.at("learning_rate").get<double>()};
    epoch.samples = epoch.training.samples;
    if (json.contains("validation")) epoch.validation = metrics_from_JSON(json["validation"]);
    return epoch;
}

}  // namespace

Json to_JSON(const Metrics& metrics) {
    Json json = figures_of(metrics);
    json["samples"] = metrics.samples;
    write(json, "l1_penalty", metrics.l1_penalty);
    write(json, "l2_penalty", metrics.l2_penalty);
    for (const Metrics::Output& output : metrics.outputs) json["outputs"][output.name] = figures_of(output);
    return json;
}

Json to_JSON(const Progress& epoch) {
    Json json{{"epoch", epoch.epoch}, {"training", to_JSON(epoch.training)}};
    if (epoch.validation) json["validation"] = to_JSON(*epoch.validation);
    json["learning_rate"] = epoch.learning_rate;
    json["seconds"] = epoch.seconds;
    json["samples_per_second"] = epoch.samples_per_second();
    return json;
}

Json outcome_to_JSON(const History& history) {
    return {{"reason", end_names.at(static_cast<size_t>(history.end))},
            {"kept_epoch", history.kept_epoch},
            {"seconds", history.seconds},
            {"samples_per_second", history.samples_per_second()}};
}

Json to_JSON(const History& history) {
    Json json = outcome_to_JSON(history);
    Json& epochs = json["epochs"] = Json::array();
    for (const Progress& epoch : history.epochs) epochs.push_back(to_JSON(epoch));
    return json;
}

History history_from_JSON(const Json& json) {
    History history{
        .epochs = {}, .kept_epoch = json.at("kept_epoch").get<Index>(), .seconds = json.at("seconds").get<double>()};
    for (size_t end = 0; end < end_names.size(); ++end)
        if (json.at("reason") == end_names.at(end)) history.end = static_cast<History::End>(end);
    for (const Json& epoch : json.at("epochs")) history.epochs.push_back(epoch_from_JSON(epoch));
    return history;
}

}  // namespace lamina
