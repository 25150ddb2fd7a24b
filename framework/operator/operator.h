#pragma once

#include <lamina/framework/core/fields.h>
#include <lamina/framework/tensor/tensor.h>
#include <lamina/framework/tensor/tensor_spec.h>

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace lamina {

class BackPropagation;
class DerivedWeights;
class ForwardPropagation;
struct Node;

/// Fills a sequence of token ids, or of labels, after its end.
inline constexpr std::int32_t padding_id = -1;

/// Whole numbers, with both ends included.
struct IntegerRange {
    Index least = 0;
    Index most = 0;
};

/// One piece of mathematics. It declares what it needs, is linked to memory that others own, and computes on Eigen.
/// Faster kernels, and those for the GPU, are registered apart from it.
class Operator {
public:
    /// What `back_propagate` reads beside the output delta, the parameters and the outputs after the first.
    struct BackwardReads {
        bool inputs = true;
        bool output = true;
    };

    Operator() = default;
    virtual ~Operator() = default;
    Operator(const Operator&) = delete;
    Operator& operator=(const Operator&) = delete;

    [[nodiscard]] virtual std::string_view type() const = 0;

    /// Takes the shape of one sample of each input. Throws if the operator cannot work on them.
    void set_input_shapes(std::vector<Shape> shapes);
    [[nodiscard]] const std::vector<Shape>& input_shapes() const { return input_shapes_; }
    [[nodiscard]] const Shape& input_shape() const { return input_shapes_.at(0); }
    [[nodiscard]] Shape output_shape() const { return output_specs().front().shape; }

    /// What an input of token ids or lengths may hold. It is Int32 in every precision. Values from the host are
    /// checked, but the operator must stay within its memory on any others.
    [[nodiscard]] virtual std::optional<IntegerRange> integers(size_t /*input*/) const { return std::nullopt; }

    /// The type that an input must have. Integer inputs get no delta.
    [[nodiscard]] virtual bool accepts(size_t input, Element type) const {
        return type == (integers(input) ? Element::Int32 : Element::Compute);
    }

    /// Throws if the operator cannot interpret what `producer` gives it as that input.
    virtual void check_producer(size_t /*input*/, const Operator& /*producer*/) const {}

    /// The result, by default shaped like the first input; then whatever is kept for the backward pass.
    [[nodiscard]] virtual std::vector<TensorSpec> output_specs() const;
    [[nodiscard]] virtual std::vector<TensorSpec> parameter_specs() const { return {}; }
    [[nodiscard]] virtual std::vector<TensorSpec> state_specs() const { return {}; }
    [[nodiscard]] virtual BackwardReads backward_reads() const { return {}; }

    /// How many samples come out of so many. Throws if the operator cannot take that many.
    [[nodiscard]] virtual Index output_samples(Index input_samples) const { return input_samples; }

    /// If the operator can take a sequence a few positions at a time, how many values it must cache for each position.
    [[nodiscard]] virtual std::optional<Index> cached_width() const { return std::nullopt; }

    /// If the operator lets a position of a sequence see later ones, the setting that would stop that; or else empty.
    [[nodiscard]] virtual std::string_view causal_setting() const { return {}; }

    /// Whether the result's last axis holds probabilities, and so not logits.
    [[nodiscard]] virtual bool gives_probabilities() const { return false; }

    /// Whether training draws random numbers here, so that each step must advance the workspace's counter.
    [[nodiscard]] virtual bool is_random() const { return false; }

    /// Whether a batch gives the same results in slices as whole, and gradients that are the sums of theirs.
    [[nodiscard]] virtual bool keeps_samples_apart(bool /*is_training*/) const { return false; }
    /// The fewest samples on which the operator is fast, and so the least that a thread cuts its share into.
    [[nodiscard]] virtual Index least_slice() const { return 1; }

    /// Nothing applies a frozen operator's gradients, so it and its kernels may skip them. It must keep its state.
    [[nodiscard]] bool is_frozen() const { return frozen_; }
    void freeze() { frozen_ = true; }

    /// `working` are the copies that kernels read, where the precision rounds them.
    void link_parameters(std::vector<TensorView> views, std::vector<TensorView> working = {});
    void link_gradients(const std::vector<TensorView>& views);
    void link_states(std::vector<TensorView> views);
    void link_derived_weights(DerivedWeights& derived) { derived_weights_ = &derived; }

    [[nodiscard]] const TensorView& gradient(size_t position) const { return gradients_.at(position); }
    [[nodiscard]] const TensorView& state(size_t position) const { return states_.at(position); }

    /// As kernels read it. It may be written now or between later runs, so on the CPU each run then looks for changes.
    /// `Network::get_weights` reads without that cost.
    [[nodiscard]] const TensorView& parameter(size_t position);

    /// Those of the network that hosts the operator.
    [[nodiscard]] DerivedWeights& derived_weights() const { return *derived_weights_; }

    void set_parameter(size_t position, const TensorView& values);

    /// Draws parameters from their specs' initialisers, and resets the state.
    virtual void set_parameters_random(std::uint64_t seed = 0);

    /// The same, but with Glorot's uniform range for weights and zero for biases.
    virtual void set_parameters_glorot(std::uint64_t seed = 0);

    virtual void forward_propagate(ForwardPropagation& forward, size_t layer, bool is_training) const = 0;

    /// Overwrites the gradients, and each input delta that is not empty.
    virtual void back_propagate(ForwardPropagation& forward, BackPropagation& backward, size_t layer) const = 0;

    /// The type, the input shapes and the fields.
    [[nodiscard]] Json to_JSON() const;
    void from_JSON(const Json& json);

    /// A list of numbers under the name of each state.
    [[nodiscard]] Json state_to_JSON() const;
    void load_state_from_JSON(const Json& json);

    [[nodiscard]] const TensorView& get_input(const ForwardPropagation& forward, size_t layer, size_t input = 0) const;
    [[nodiscard]] std::span<const TensorRef> get_inputs(const ForwardPropagation& forward, size_t layer) const;
    [[nodiscard]] const TensorView& get_output(const ForwardPropagation& forward, size_t layer,
                                               size_t output = 0) const;
    [[nodiscard]] const TensorView& get_output_delta(const BackPropagation& backward, size_t layer) const;
    [[nodiscard]] const TensorView& get_input_delta(const BackPropagation& backward, size_t layer,
                                                    size_t input = 0) const;

    // The layer wires these. `get_inputs` needs consecutive input slots, as the first operator of a layer has.
    std::vector<size_t> input_slots{0};
    std::vector<size_t> output_slots{1};
    std::vector<size_t> output_delta_slots{0};
    std::vector<size_t> input_delta_slots{1};

protected:
    /// For the operator's own code; kernels ask their Node. Not public, since any view can be written through, and
    /// packed weights would not notice.
    [[nodiscard]] const TensorView& parameter(size_t position) const { return working_parameters_.at(position); }

    /// Lists the settings, for JSON in both directions.
    virtual void fields(Fields& /*fields*/) {}

    /// Checks the input shapes and derives what follows from them. By default, demands one input.
    virtual void configure() { require_inputs(1); }
    void require_inputs(size_t count) const;

private:
    friend struct Node;

    void initialize(const std::vector<TensorSpec>& specs, std::uint64_t seed);

    std::vector<Shape> input_shapes_;
    std::vector<TensorView> parameters_;
    std::vector<TensorView> working_parameters_;
    std::vector<TensorView> gradients_;
    std::vector<TensorView> states_;
    DerivedWeights* derived_weights_ = nullptr;
    bool frozen_ = false;
};

}  // namespace lamina
