#pragma once

#include <lamina/cuda/runtime/launch.h>
#include <lamina/framework/kernel/kernel.h>

namespace lamina::cuda {

/// The work of cuda/device/cross_entropy.cuh in one step.
struct CrossEntropyPass {
    TensorRef logits;
    TensorRef labels;
    std::vector<TensorRef> scores{};  ///< The terms, the hits and perhaps the weights; or none.
    TensorRef logits_delta = nullptr;
    Symbol term_delta{};
    Tensor class_weights{};
    float smoothing = 0;
    bool ignores_padding = false;

    /// The forward pass. If the terms' delta is known by now, it is the backward pass too.
    static CrossEntropyPass forward(const Node& node, PlanBuilder& plan);

    [[nodiscard]] std::vector<TensorRef> reads() const;
    [[nodiscard]] std::vector<TensorRef> writes() const;

    /// The source that defines it as `Loss`, and the value of that.
    [[nodiscard]] std::string print() const;
    [[nodiscard]] LateBytes argument() const;

    /// A kernel that does nothing else.
    [[nodiscard]] KernelSource source() const;
    void add_to(PlanBuilder& plan) const;

    /// After a forward pass: adds the backward pass, unless that has been done.
    void plan_backward(PlanBuilder& plan) const;
};

}  // namespace lamina::cuda
