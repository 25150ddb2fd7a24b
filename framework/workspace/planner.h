#pragma once

#include <lamina/framework/objective/loss_steps.h>
#include <lamina/framework/workspace/plan.h>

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
    std::unique_ptr<Kernel> kernel_for(const std::vector<Node>& chain);

    void plan_gather();
    void plan_forward();
    void plan_metrics();
    void plan_callers_delta(TensorRef tensor, double weight);
    void plan_backward();
    void plan_input_delta(TensorRef input);
    void plan_update();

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
    LossSteps loss_steps_;

    std::vector<const Layer*> layers_;
    std::vector<Node> nodes_;
    std::vector<TensorRef> inputs_;
};

}  // namespace lamina
