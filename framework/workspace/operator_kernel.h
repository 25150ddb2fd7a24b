#pragma once

#include <lamina/framework/kernel/kernel.h>

namespace lamina {

/// Runs an operator's own Eigen code, through the slots of its layer.
class OperatorKernel final : public Kernel {
public:
    OperatorKernel(const Match& match, ForwardPropagation& forward, BackPropagation* backward,
                   std::span<TensorRef> delta_slots)
        : Kernel(match), forward_(forward), backward_(backward), delta_slots_(delta_slots) {}

    void plan_forward(PlanBuilder& plan) override;
    void plan_backward(PlanBuilder& plan) override;

private:
    [[nodiscard]] std::string name() const { return "Eigen " + std::string(node().op->type()); }

    ForwardPropagation& forward_;
    BackPropagation* backward_;
    std::span<TensorRef> delta_slots_;
};

}  // namespace lamina
