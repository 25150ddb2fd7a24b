#pragma once

#include <lamina/framework/core/definition.h>
#include <lamina/framework/operator/operator.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace lamina {

/// A layer as users state it: its settings, such as `Dense{.units = 10}`, and its place in the graph.
struct LayerDefinition {
    Definition<Layer> settings;
    std::string activation;  ///< Applied last; empty for none.
    std::string name;
    Names from;
    bool frozen = false;  ///< Training leaves its parameters and state as they are.
    std::string tied_to;  ///< An earlier layer, whose parameters this one uses in place of its own of the same names.

    template <SettingsFor<Layer> Settings>
    LayerDefinition(const Settings& layer) : settings(layer) {
        if constexpr (requires { layer.activation; }) activation = layer.activation;
    }

    explicit LayerDefinition(Definition<Layer> layer) : settings(std::move(layer)) {}

    /// The keys that every layer has.
    void placement_fields(Fields& fields);

    static LayerDefinition from_JSON(const Json& json, const std::string& path = {});
    [[nodiscard]] Json to_JSON() const;
};

/// Such as `frozen(Dense{.units = 10})`.
inline LayerDefinition frozen(LayerDefinition layer) {
    layer.frozen = true;
    return layer;
}

/// Such as `tied(Dense{.units = 96, .bias = false}, "tokens")`.
inline LayerDefinition tied(LayerDefinition layer, std::string to) {
    layer.tied_to = std::move(to);
    return layer;
}

/// Makes the operator that a layer's `activation` names.
struct ActivationFactory {
    std::function<std::unique_ptr<Operator>()> make;
};

/// Hosts a chain of operators and wires their slots. The first operator reads all the layer's inputs, and each later
/// one reads the output before it, unless it is hosted on other slots.
///
/// Forward slots start with the inputs and end with the layer's output. Delta slot 0 is the arriving gradient.
class Layer {
public:
    Layer(const LayerDefinition& definition, std::vector<Shape> input_shapes);

    /// A layer that its owner fills with `host`.
    Layer(std::string name, std::vector<Shape> input_shapes);

    void host(std::unique_ptr<Operator> op);

    template <class Op, class... Arguments>
    const Op& host(Arguments&&... arguments) {
        host(std::make_unique<Op>(std::forward<Arguments>(arguments)...));
        return static_cast<const Op&>(*operators_.back());
    }

    /// Hosts an operator that reads those slots: the layer's inputs, from 0 on, or what `last_slot` has given.
    void host_on(std::vector<size_t> slots, std::unique_ptr<Operator> op);

    /// That of the latest operator's result.
    [[nodiscard]] size_t last_slot() const { return slot_count() - 1; }

    /// A parameter of this layer that is another name for one of an earlier layer's.
    struct Tie {
        const Operator* op;
        size_t position;
        const Operator* owner;
        size_t owner_position;
    };

    /// Throws unless some parameters have the same names there, and those the same shapes.
    void tie_to(const Layer& earlier);
    [[nodiscard]] const std::vector<Tie>& ties() const { return ties_; }

    void host_activation(const std::string& name);

    static Layer from_JSON(const Json& json, std::vector<Shape> input_shapes);
    [[nodiscard]] Json to_JSON() const;

    [[nodiscard]] const std::string& name() const { return name_; }
    [[nodiscard]] std::string type() const;
    [[nodiscard]] const std::vector<std::unique_ptr<Operator>>& operators() const { return operators_; }
    [[nodiscard]] const std::vector<Shape>& input_shapes() const { return input_shapes_; }

    /// Of one sample, after the operators hosted so far.
    [[nodiscard]] Shape output_shape() const;

    /// Without those that are tied.
    [[nodiscard]] Index parameter_count() const;

    struct Output {
        TensorSpec spec;
        size_t slot = 0;
        const Operator* producer = nullptr;
    };

    /// The result if `name` is empty; otherwise a further output of one of the operators, such as a pooling's
    /// "winners".
    [[nodiscard]] Output output(std::string_view name = {}) const;

    [[nodiscard]] size_t slot_count() const { return slot_shapes_.size(); }
    [[nodiscard]] size_t delta_slot_count() const { return delta_slot_count_; }

private:
    void wire_delta_slots();

    std::optional<LayerDefinition> definition_;
    std::string name_;
    std::vector<Shape> input_shapes_;
    std::vector<std::unique_ptr<Operator>> operators_;
    std::vector<Shape> slot_shapes_;
    size_t delta_slot_count_ = 0;
    std::vector<Tie> ties_;
};

}  // namespace lamina
