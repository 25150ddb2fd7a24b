#pragma once

#include <lamina/framework/kernel/kernel.h>
#include <lamina/framework/operator/pointwise_operator.h>

#include <optional>

namespace lamina {

/// The composed formulas of pointwise nodes, each of which feeds the next. Values between them never reach memory: the
/// backward pass computes them again if it needs them.
class PointwiseChain {
public:
    /// Receives a term of the delta of a tensor that the chain reads.
    using Deliver = std::function<void(const Symbol& term, TensorRef input)>;

    /// With a `selection`, which holds some rows of the chain's input, the formulas are those of these rows.
    PointwiseChain(std::span<const Node> nodes, const PlanBuilder& plan, TensorRef selection = nullptr);

    /// Such as "bias + relu".
    [[nodiscard]] std::string name() const;
    [[nodiscard]] const Symbol& value() const { return value_; }

    /// Whether the first operator has a pass of its own in each direction.
    [[nodiscard]] bool measures() const;
    void measure(Sweep& sweep) const;

    /// Lets the backward formulas read the result instead of computing it.
    void read_output_from(TensorRef output) { operands_.back().output = Symbol::element(output); }

    /// Takes the result's delta back to the first node's output, and returns it there; or nothing, if that needs none.
    /// Adds every node's gradients to `sweep`, and delivers the deltas of the later nodes' other inputs.
    std::optional<Symbol> back_to_first(Symbol delta, Sweep& sweep, const PlanBuilder& plan, const Deliver& deliver);

    /// The delta of one of the first node's inputs, from that of its output.
    [[nodiscard]] Symbol first_input_delta(const Symbol& delta, size_t input = 0) const;

private:
    [[nodiscard]] bool is_carried(size_t position, size_t input) const;

    std::vector<Node> nodes_;
    std::vector<Operands> operands_;
    Symbol value_;
};

}  // namespace lamina
