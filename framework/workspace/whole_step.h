#pragma once

#include <lamina/framework/kernel/kernel.h>

#include <memory>
#include <span>

namespace lamina {

struct PlanRequest;

/// Runs whole steps of a fed training plan, from the gather to the update, many in one launch.
class WholeSteps {
public:
    WholeSteps() = default;
    virtual ~WholeSteps() = default;
    WholeSteps(const WholeSteps&) = delete;
    WholeSteps& operator=(const WholeSteps&) = delete;

    virtual void run(Index count) = 0;

    /// The same, and gives the mean milliseconds of each of the `parts`.
    virtual std::vector<double> run_timed(Index count) = 0;

    [[nodiscard]] virtual std::vector<PlanReport::Step> parts() const = 0;

    /// Of the device memory that it owns.
    [[nodiscard]] virtual Index bytes() const = 0;
};

/// A training step with one loss, no padding and no tied parameters, before any kernel is chosen.
struct WholeStepJob {
    const PlanRequest& request;
    PlanBuilder& plan;
    std::span<const TensorRef> inputs;
    std::span<const Node> nodes;           ///< The loss's is the last.
    std::vector<std::string> layer_names;  ///< For `Node::layer`.
    double slope;                          ///< The delta of each of the loss's terms, before any weights divide it.
    Symbol hits;                           ///< From the tensors of the loss's node, if the loss has an accuracy.
};

/// Registered in `Registry<WholeStepKernel>`, for a kind of network that one launch can train.
struct WholeStepKernel {
    /// Null if the kernel does not suit the job or its device.
    std::unique_ptr<WholeSteps> (*make)(const WholeStepJob& job);
};

}  // namespace lamina
