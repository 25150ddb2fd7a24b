#pragma once

#include <lamina/framework/network/layer.h>

#include <string>
#include <unordered_map>
#include <vector>

namespace lamina {

/// The structure of a network, without weights: inputs, layers and what reads what.
class Graph {
public:
    /// The version of the description format that `to_JSON` writes.
    static constexpr Index format_version = 1;

    struct Input {
        std::string name;
        Shape shape;  ///< Of one sample.
    };

    Graph() = default;

    /// A chain of layers on one input, named "input".
    Graph(const Shape& input_shape, const std::vector<LayerDefinition>& layers);

    /// Returns the name, for `add` to read from.
    std::string input(std::string name, const Shape& shape);

    /// Appends a layer and returns its name, by default `<type>_<index>`. Without `from` it reads the layer before it.
    std::string add(LayerDefinition layer, Names from = {}, std::string name = {});

    /// Without this, the last layer is the one output.
    void set_outputs(Names layers);

    /// Reads "version", "inputs", "layers" and "outputs". The caller reads any keys of its own first.
    static Graph read(Fields& fields);
    static Graph from_JSON(const Json& json);
    [[nodiscard]] Json to_JSON() const;

    [[nodiscard]] const std::vector<Input>& inputs() const { return inputs_; }
    [[nodiscard]] const std::vector<LayerDefinition>& layers() const { return layers_; }
    [[nodiscard]] Names outputs() const;

    /// What a name in `from` stands for: an input or a layer's result or, as "layer:output", one of its further
    /// outputs.
    struct Source {
        size_t value;
        std::string output;
    };
    [[nodiscard]] Source source(const std::string& name) const;

    /// Values are numbered with the inputs first, then the layers.
    [[nodiscard]] size_t value_index(const std::string& name) const;

private:
    void declare(const std::string& name);

    std::vector<Input> inputs_;
    std::vector<LayerDefinition> layers_;
    Names outputs_;
    std::unordered_map<std::string, size_t> value_indices_;
};

}  // namespace lamina
