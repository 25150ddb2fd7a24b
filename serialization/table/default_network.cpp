#include <lamina/serialization/table/default_network.h>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <bit>

namespace lamina {
namespace {

Json layers_for(const TableEncoding& encoding, Index samples) {
    const Index units = samples < 20'000 ? 128 : 256;
    const bool is_series = encoding.window > 0;
    Json layers = Json::array();
    if (is_series) layers.push_back({{"type", "flatten"}, {"name", "window"}});
    for (const char* name : {"first", "second", "third"})
        layers.push_back({{"type", "dense"}, {"name", name}, {"units", units}, {"activation", "relu"}});

    for (const std::string& output : encoding.outputs)
        layers.push_back({{"type", "dense"}, {"name", output}, {"from", "third"}, {"units", "auto"}});
    if (!encoding.outputs.empty()) return layers;

    layers.push_back({{"type", "dense"}, {"name", "head"}, {"units", "auto"}});
    if (!is_series) return layers;

    // A straight path from the window lets a forecast follow a trend beyond the values seen in training.
    layers.push_back({{"type", "dense"}, {"name", "trend"}, {"from", "window"}, {"units", "auto"}});
    layers.push_back({{"type", "add"}, {"name", "forecast"}, {"from", Json::array({"head", "trend"})}});
    return layers;
}

Json loss_for(const TableEncoding& encoding) {
    const auto loss_of = [&](size_t target) { return encoding.targets[target].has_scores() ? "cross_entropy" : "mse"; };
    if (encoding.outputs.empty()) return loss_of(0);
    Json losses;
    for (size_t target = 0; target < encoding.targets.size(); ++target)
        losses[encoding.outputs[target]] = loss_of(target);
    return losses;
}

Json training_for(const TableEncoding& encoding, Index samples) {
    constexpr Index wanted_steps = 10'000;
    const Index batch_size =
        std::clamp<Index>(static_cast<Index>(std::bit_floor(static_cast<size_t>(samples / 128))), 32, 1024);
    const Index epochs = std::clamp<Index>(wanted_steps / divide_up(samples, batch_size), 10, 200);
    return {{"loss", loss_for(encoding)},
            {"optimizer", {{"type", "adamw"}, {"learning_rate", 0.003}}},
            {"schedule", {{"type", "cosine"}}},
            {"batch_size", batch_size},
            {"epochs", epochs},
            {"validation_split", samples < 50 ? 0 : 0.15}};
}

}  // namespace

Json default_table_description(const TableEncoding& encoding, Index samples) {
    Json description{{"version", 1}, {"inputs", {{"features", "auto"}}}, {"layers", layers_for(encoding, samples)}};
    if (!encoding.outputs.empty()) description["outputs"] = std::vector<std::string>(encoding.outputs);
    description["training"] = training_for(encoding, samples);
    return description;
}

}  // namespace lamina
