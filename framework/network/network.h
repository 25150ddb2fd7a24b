#pragma once

#include <lamina/framework/network/graph.h>
#include <lamina/framework/network/parameter_store.h>

#include <cstdint>
#include <vector>

namespace lamina {

/// A graph of layers with its parameters and state, on one device.
///
/// Any number of threads may predict from a network at once, each with its own ForwardPropagation; while one thread
/// trains it, no other may use it. It must stay where it is for as long as a workspace refers to it.
class Network {
public:
    /// Starts with the weights of `initialize(0)`.
    explicit Network(Graph graph, const Execution& execution = {});
    Network(const Shape& input_shape, const std::vector<LayerDefinition>& layers, const Execution& execution = {});

    /// Starts with the given weights, which it takes as `set_weights` does.
    Network(Graph graph, const Execution& execution, const NamedTensors& weights);

    /// The structure alone; weights travel as `get_weights` and `set_weights`.
    static Network from_JSON(const Json& json, const Execution& execution = {});
    [[nodiscard]] Json to_JSON() const;

    /// A copy, weights included, that computes elsewhere or otherwise.
    [[nodiscard]] Network to(const Execution& execution) const;

    /// A copy, weights included, in which these layers are frozen and no others.
    [[nodiscard]] Network with_frozen(const Names& layers) const;

    /// A network for one thread that has the very same parameters and state, and can have gradients of its own.
    [[nodiscard]] Network replica() const;

    /// Draws new parameters and resets the state. A seed gives the same weights on every device.
    void initialize(std::uint64_t seed);

    /// Host copies of parameters and state, named `<layer>.<parameter>` and laid out as in PyTorch.
    [[nodiscard]] NamedTensors get_weights() const;

    /// Takes any floating type. Changes nothing, and throws, if a tensor is missing, unexpected or misshapen.
    void set_weights(const NamedTensors& weights);

    [[nodiscard]] const Graph& graph() const { return graph_; }
    [[nodiscard]] const std::vector<Layer>& layers() const { return layers_; }

    /// With every automatic choice made.
    [[nodiscard]] const Execution& execution() const { return execution_; }

    /// What an input may hold, if it is one of token ids or of lengths.
    [[nodiscard]] const std::optional<IntegerRange>& integers(size_t input) const { return integers_.at(input); }

    /// Of one sample.
    [[nodiscard]] Shape output_shape(size_t output = 0) const;
    [[nodiscard]] size_t output_count() const { return graph_.outputs().size(); }
    [[nodiscard]] Index parameter_count() const;

    /// Those of the layers that are not frozen.
    [[nodiscard]] Index trainable_count() const;

    [[nodiscard]] ParameterStore& store() { return store_; }
    [[nodiscard]] const ParameterStore& store() const { return store_; }

private:
    /// Uses the buffers of `shared`, or with null, new ones full of zeros. `execution` is resolved.
    Network(const ParameterStore* shared, Graph graph, const Execution& execution);

    Graph graph_;
    Execution execution_;
    std::vector<std::optional<IntegerRange>> integers_;
    std::vector<Layer> layers_;
    ParameterStore store_;
};

}  // namespace lamina
