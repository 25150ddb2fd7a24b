#include <lamina/framework/core/fail.h>
#include <lamina/framework/network/graph.h>
#include <lamina/operators/layers/rearranging.h>
#include <lamina/serialization/onnx/import/ties.h>

#include <nlohmann/json.hpp>

#include <set>

namespace lamina::onnx::importing {
namespace {

/// PyTorch's exporters keep most names of parameters, such as "features.0.weight", and number the rest.
std::string module_of(const DraftLayer& layer) {
    for (const auto& [parameter, weight] : layer.weights) {
        std::string name = weight.origin;
        const size_t dot = name.rfind('.');
        if (dot == std::string::npos) continue;
        const std::string_view last = std::string_view(name).substr(dot + 1);
        if (last.find("weight") != std::string::npos || last.find("bias") != std::string::npos) name.resize(dot);
        return name;
    }
    return layer.weights.empty() ? "" : layer.scope;
}

std::vector<Shape> shapes_of(const std::vector<Reading>& readings) {
    std::vector<Shape> shapes(readings.size());
    std::ranges::transform(readings, shapes.begin(), &Reading::shape);
    return shapes;
}

class Finisher {
public:
    Finisher(const Draft& draft, Constants& constants)
        : draft_(draft),
          constants_(constants),
          readers_(draft.count_readers()),
          names_(draft.layers.size()),
          ties_(constants) {}

    Finished finish() && {
        for (size_t i = 0; i < names_.size() && draft_.layers[i].type == "input"; ++i)
            taken_.insert(names_[i] = graph_.input(draft_.layers[i].scope, draft_.layers[i].shape));
        for (const auto& [name, reading] : draft_.outputs) {
            if (!taken_.insert(name).second) fail("the output {:?} has the name of an input or another output", name);
            if (names_[reading.layer].empty() && has_own_shape(reading)) names_[reading.layer] = name;
        }
        for (size_t i = graph_.inputs().size(); i < names_.size(); ++i)
            if (readers_[i] > 0) add_layer(i);

        Names outputs;
        for (const auto& [name, reading] : draft_.outputs)
            outputs.push_back(names_[reading.layer] == name ? name : add_reshape(reading, name));
        graph_.set_outputs(outputs);
        return {std::make_shared<Json>(graph_.to_JSON()), std::move(weights_)};
    }

private:
    [[nodiscard]] bool has_own_shape(const Reading& reading) const {
        return reading.shape == draft_.layers[reading.layer].shape;
    }

    std::string new_name(std::string wish, std::string_view type) {
        constexpr size_t longest = 200;
        const auto is_plain = [](char letter) { return letter > ' ' && letter <= '~' && letter != ':'; };
        if (wish.size() > longest || !std::ranges::all_of(wish, is_plain)) wish.clear();
        for (size_t number = graph_.layers().size(); wish.empty() || !taken_.insert(wish).second; ++number)
            wish = fmt::format("{}_{}", type, number);
        return wish;
    }

    std::string add_reshape(const Reading& reading, const std::string& name = {}) {
        Reshape reshape;
        reshape.shape.sizes.assign(reading.shape.begin(), reading.shape.end());
        const LayerDefinition layer = reading.shape.rank() == 1 ? LayerDefinition(Flatten{}) : LayerDefinition(reshape);
        return graph_.add(layer, names_[reading.layer], name.empty() ? new_name("", layer.settings.type()) : name);
    }

    std::string name_of(const Reading& reading) {
        if (has_own_shape(reading)) return names_[reading.layer];
        std::string& name = reshapes_[{reading.layer, to_string(reading.shape)}];
        if (name.empty()) name = add_reshape(reading);
        return name;
    }

    /// Adds what the layer stores and the file does not.
    void complete(const DraftLayer& layer, Json& settings, Weights& weights) {
        const Integers channels{layer.shape.back()};
        const auto add_default = [&](const char* name, double value) {
            if (!weights.contains(name)) weights[name] = constants_.filled(channels, value);
        };
        if (layer.type == "layer_norm" || layer.type == "rms_norm") add_default("weight", 1);
        if (layer.type == "group_norm" && !weights.empty()) {
            settings["affine"] = true;
            add_default("weight", 1);
            add_default("bias", 0);
        }
        if (layer.type == "attention" && settings["bias"] == true) add_default("out_proj.bias", 0);
        if (layer.type != "unscaling" && layer.type != "bounding") return;
        for (const char* key : {"offset", "scale", "lower", "upper"}) {
            if (!settings.contains(key)) continue;
            const Json& numbers = settings[key];
            weights[key] = numbers.is_array() ? constants_.of(channels, numbers.get<std::vector<double>>())
                                              : constants_.filled(channels, numbers.get<double>());
        }
    }

    void add_layer(size_t position) {
        const DraftLayer& layer = draft_.layers[position];
        Names from;
        for (const Reading& input : layer.inputs) from.push_back(name_of(input));
        std::string& name = names_[position];
        if (layer.type == "lengths") {
            if (!name.empty()) fail("the output {:?} counts tokens, which is not supported", name);
            name = from.front() + ":lengths";
            return;
        }
        const auto is_lengths = [&](const Reading& input) { return draft_.layers[input.layer].type == "lengths"; };
        if (std::ranges::any_of(layer.inputs, is_lengths) &&
            !std::set<std::string_view>{"rnn", "lstm", "gru", "global_pool"}.contains(layer.type))
            fail(
                "an embedding's lengths are supported only for recurrent layers and pooling, not for attention; use "
                "the model that this file was exported from");
        if (name.empty()) name = new_name(module_of(layer), layer.type);

        Json settings = *layer.settings;
        Weights weights = layer.weights;
        complete(layer, settings, weights);
        LayerDefinition definition = LayerDefinition::from_JSON(settings);
        const bool follows_twin = layer.twin && *layer.twin < position && readers_[*layer.twin] > 0;
        definition.tied_to = follows_twin ? ties_.owner_of(names_[*layer.twin])
                                          : ties_.add({name, definition, shapes_of(layer.inputs), weights});
        graph_.add(definition, from, name);
        for (auto& [parameter, weight] : weights) {
            if (ties_.gives(definition.tied_to, parameter)) continue;
            constants_.charge(weight.size(), sizeof(float));
            weights_.emplace_back(fmt::format("{}.{}", name, parameter), std::move(weight));
        }
    }

    const Draft& draft_;
    Constants& constants_;
    std::vector<Index> readers_;
    std::vector<std::string> names_;
    std::set<std::string> taken_;
    std::map<std::pair<size_t, std::string>, std::string> reshapes_;
    Ties ties_;
    lamina::Graph graph_;
    std::vector<std::pair<std::string, Value>> weights_;
};

}  // namespace

size_t Draft::add(const LayerDefinition& definition, std::vector<Reading> inputs, Weights weights, std::string scope) {
    constexpr size_t most_layers = 100'000;
    if (layers.size() >= most_layers) fail("the network would have over {} layers", most_layers);
    const Shape shape = Layer(definition, shapes_of(inputs)).output_shape();
    layers.push_back({definition.settings.type(), std::make_shared<Json>(definition.to_JSON()), std::move(inputs),
                      shape, std::move(weights), std::move(scope)});
    return layers.size() - 1;
}

std::vector<Index> Draft::count_readers() const {
    std::vector<Index> readers(layers.size());
    for (const auto& output : outputs) ++readers[output.second.layer];
    for (size_t i = layers.size(); i-- > 0;)
        if (readers[i] > 0)
            for (const Reading& input : layers[i].inputs) ++readers[input.layer];
    return readers;
}

Finished finish(const Draft& draft, Constants& constants) { return Finisher(draft, constants).finish(); }

}  // namespace lamina::onnx::importing
