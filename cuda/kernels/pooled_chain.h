#pragma once

#include <lamina/cuda/kernels/pooling.h>
#include <lamina/framework/kernel/pointwise_chain.h>

namespace lamina::cuda {

/// Pointwise nodes, if any, and the pooling after them. The image between the two never reaches memory.
///
/// Only a maximum's winners have a delta, so the backward pass takes just those through the chain.
class PooledChain {
public:
    static constexpr size_t longest = 4;

    static bool supports(std::span<const Node> nodes, const PlanBuilder& plan);

    /// Adds the step that measures the input, if the chain has one.
    PooledChain(std::span<const Node> nodes, PlanBuilder& plan);

    /// Such as "bias + relu + max pool".
    [[nodiscard]] std::string name() const;
    [[nodiscard]] const Pooling& pooling() const { return pooling_; }
    [[nodiscard]] LeadingFormulas formulas() const;

    /// The pooling with the deltas of its winners, taken back through the chain. For a maximum.
    Pooling plan_winners_delta(PlanBuilder& plan) const;

    /// Gives the chain's input its delta.
    void plan_backward(PlanBuilder& plan) const;

private:
    [[nodiscard]] std::span<const Node> chain_nodes() const { return std::span(nodes_).first(nodes_.size() - 1); }
    [[nodiscard]] PointwiseChain chain_of_winners(const PlanBuilder& plan) const;
    [[nodiscard]] bool reads_winners_inputs(const PlanBuilder& plan) const;
    TensorRef plan_through(PointwiseChain chain, TensorRef delta, PlanBuilder& plan) const;
    TensorRef plan_unpooling(TensorRef delta, PlanBuilder& plan) const;

    std::vector<Node> nodes_;
    std::optional<PointwiseChain> chain_;
    Pooling pooling_;
};

}  // namespace lamina::cuda
