#pragma once

#include <lamina/framework/operator/operator.h>

namespace lamina {

/// One level of a recurrent network, in one or both directions. Its inputs are a sequence, [steps, features], and
/// optionally that sequence's length.
class RecurrentOp final : public Operator {
public:
    enum class Cell : std::uint8_t { Tanh, Relu, Lstm, Gru };

    /// What each direction has.
    enum class Parameter : std::uint8_t { InputWeight, StateWeight, InputBias, StateBias };

    struct Settings {
        Cell cell = Cell::Lstm;
        Index units = 1;
        bool bias = true;
        bool bidirectional = false;
        bool return_sequences = false;
        Index level = 0;  ///< In a stack, for the names of the parameters.
    };

    // Positions among the outputs, of which only the Eigen code uses these.
    static constexpr size_t saved_slopes = 1;
    static constexpr size_t saved_states = 2;
    static constexpr size_t working_values = 3;

    explicit RecurrentOp(const Settings& settings) : settings_(settings) {}

    [[nodiscard]] const Settings& settings() const { return settings_; }
    [[nodiscard]] Index units() const { return settings_.units; }
    [[nodiscard]] Index steps() const { return input_shape()[0]; }
    [[nodiscard]] Index directions() const { return settings_.bidirectional ? 2 : 1; }

    /// The cell's numbers in cell_map.h.
    struct Counts {
        Index gates;
        Index slopes;
        bool has_one_delta;

        /// Of the gates' products with the input and with the state.
        [[nodiscard]] Index deltas() const { return has_one_delta ? gates : 2 * gates; }
    };
    [[nodiscard]] Counts counts() const;

    // Null for a bias that there is not.
    [[nodiscard]] TensorRef parameter_of(Index direction, Parameter which) const;
    [[nodiscard]] TensorRef gradient_of(Index direction, Parameter which) const;

    [[nodiscard]] std::string_view type() const override { return "recurrent"; }
    [[nodiscard]] bool keeps_samples_apart(bool /*is_training*/) const override { return true; }
    /// A step's products have only one row for each sample.
    [[nodiscard]] Index least_slice() const override { return 32; }
    [[nodiscard]] std::optional<IntegerRange> integers(size_t input) const override;
    [[nodiscard]] std::vector<TensorSpec> output_specs() const override;
    [[nodiscard]] std::vector<TensorSpec> parameter_specs() const override;
    [[nodiscard]] std::optional<Index> cached_width() const override;
    [[nodiscard]] std::string_view causal_setting() const override;
    [[nodiscard]] BackwardReads backward_reads() const override { return {.output = false}; }

    void forward_propagate(ForwardPropagation& forward, size_t layer, bool is_training) const override;
    void back_propagate(ForwardPropagation& forward, BackPropagation& backward, size_t layer) const override;

protected:
    void fields(Fields& fields) override;
    void configure() override;

private:
    [[nodiscard]] std::optional<size_t> position_of(Index direction, Parameter which) const;

    Settings settings_;
};

}  // namespace lamina
