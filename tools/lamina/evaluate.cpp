#include <lamina/framework/training/inference.h>
#include <lamina/serialization/data_file.h>

#include "commands.h"
#include "format.h"
#include "setup.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace lamina::program {
namespace {

template <class Figures>
Json figures_of(const Figures& metrics) {
    Json json{{"loss", metrics.loss}};
    if (metrics.accuracy) json["accuracy"] = *metrics.accuracy;
    if (metrics.r2) json["r2"] = *metrics.r2;
    return json;
}

Json to_JSON(const Metrics& metrics) {
    Json json = figures_of(metrics);
    json["samples"] = metrics.samples;
    for (const Metrics::Output& output : metrics.outputs) json["outputs"][output.name] = figures_of(output);
    return json;
}

}  // namespace

void run(const EvaluateCommand& command) {
    Model model = open_trained_model(command.model);
    const Losses loss = training_of(model, command.model).loss;
    const Dataset data =
        load_dataset(command.data.path, model, {.labels = command.data.labels, .targets = Targets::Required});

    announce(model.network);
    const Metrics metrics =
        evaluate(model.network, loss, data, command.model.batch_size.value_or(inference_batch_size));
    if (command.json)
        fmt::print("{}\n", to_JSON(metrics).dump());
    else
        fmt::print("{}  on {}\n", format_metrics(metrics), counted(metrics.samples, "sample"));
}

}  // namespace lamina::program
