#pragma once

#include <lamina/framework/workspace/plan.h>

#include <unordered_map>

namespace lamina {

/// Fills a plan: flattens the layers into nodes, gives each chain of nodes a kernel, and adds the phases in order.
class Planner {
public:
    explicit Planner(Plan& plan);

    void build();

private:
    void flatten();
    [[nodiscard]] TensorRef tensor_named(const std::string& name) const;
    void flatten_layer(const Layer& layer, std::vector<TensorRef> inputs);
    void add_outputs(Node& node);

    /// The shape of a tensor with so many samples, of which a plan that extends a sequence has the new positions only.
    [[nodiscard]] Shape shape_of(const Shape& sample, Index samples) const;

    /// Whether a kernel has taken on the whole step.
    bool find_whole_step_kernel();
    void choose_kernels();

    /// The unclaimed nodes from `first` on, for as long as each is the only reader of the one before.
    [[nodiscard]] std::vector<size_t> chain_from(size_t first, const std::vector<bool>& claimed) const;
    std::unique_ptr<Kernel> kernel_for(const std::vector<Node>& chain);

    void plan_gather();
    void plan_forward();
    void plan_metrics();
    void plan_reduction(const Loss& loss, const Node& node, Sweep sweep);
    void give_delta(const Node& loss, const Symbol& slope);
    void plan_callers_delta(TensorRef tensor, double weight);
    void plan_backward();
    void plan_tied_gradients();
    void plan_input_delta(TensorRef input);
    void plan_update();

    /// A first delta of the backward pass, times the loss scale if there is one.
    [[nodiscard]] Symbol scaled(const Symbol& delta) const;

    /// The node of each loss.
    [[nodiscard]] std::span<const Node> loss_nodes() const {
        return std::span(nodes_).last(plan_.ports_.targets.size());
    }

    /// Lets the kernel add its steps, under its layers' names.
    void plan_kernel(Kernel& kernel, Phase phase);

    Plan& plan_;
    const PlanRequest& request_;
    const Network& network_;
    PlanBuilder builder_;

    std::vector<const Layer*> layers_;
    std::vector<Node> nodes_;
    std::unordered_map<TensorRef, std::vector<size_t>> readers_;
    std::vector<TensorRef> inputs_;
};

}  // namespace lamina
