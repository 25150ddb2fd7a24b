#pragma once

#include <lamina/framework/kernel/plan_builder.h>
#include <lamina/framework/operator/operator.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace lamina {

/// An operator with its tensors in one plan.
struct Node {
    const Operator* op = nullptr;
    size_t layer = 0;
    std::vector<TensorRef> inputs{};
    std::vector<TensorRef> outputs{};  ///< As in `output_specs`.

    // In a plan that extends a sequence: how many positions came before, as one Int32, and what is cached for them.
    TensorRef position = nullptr;
    TensorRef cache = nullptr;

    template <class Op>
    [[nodiscard]] const Op& as() const {
        return dynamic_cast<const Op&>(*op);
    }

    [[nodiscard]] TensorRef input() const { return inputs.front(); }
    [[nodiscard]] TensorRef output() const { return outputs.front(); }

    /// Only to be read.
    [[nodiscard]] TensorRef parameter(size_t position) const { return &op->parameter(position); }
};

/// Nodes that a kernel is offered. Each but the last is read by the next one and by nothing else; but if the
/// last is a loss, its input is an output of the network, and must be written.
struct Match {
    std::vector<Node> nodes;
    PlanBuilder& plan;

    [[nodiscard]] const Node& first() const { return nodes.front(); }
    [[nodiscard]] const Node& last() const { return nodes.back(); }
};

/// A way to compute one operator, or several at once. It adds steps to a plan, which keeps it alive for them.
class Kernel {
public:
    explicit Kernel(const Match& match) : nodes_(match.nodes) {}
    virtual ~Kernel() = default;
    Kernel(const Kernel&) = delete;
    Kernel& operator=(const Kernel&) = delete;

    /// A kernel hides this to turn down shapes or types.
    static bool supports(const Match& /*match*/) { return true; }

    virtual void plan_forward(PlanBuilder& plan) = 0;

    /// Called if the last node's output needs a delta.
    virtual void plan_backward(PlanBuilder& plan) = 0;

    [[nodiscard]] const std::vector<Node>& nodes() const { return nodes_; }
    [[nodiscard]] const Node& node() const { return nodes_.front(); }

private:
    std::vector<Node> nodes_;
};

/// One place in a pattern, which `least` to `most` operators of a class fill.
struct PatternPart {
    bool (*accepts)(const Operator&);
    size_t least;
    size_t most;
};

using Pattern = std::vector<PatternPart>;

template <class Op>
PatternPart repeated(size_t least, size_t most) {
    return {[](const Operator& op) { return dynamic_cast<const Op*>(&op) != nullptr; }, least, most};
}

template <class Op>
PatternPart one() {
    return repeated<Op>(1, 1);
}

enum class Origin : std::uint8_t { Lamina, Library };

struct KernelEntry {
    Device device;  ///< Auto for a kernel that serves every device.
    Origin origin;
    Pattern pattern;
    bool (*supports)(const Match&);
    std::unique_ptr<Kernel> (*make)(const Match&);
};

void register_kernel(std::string name, KernelEntry entry);

template <class KernelType>
void register_kernel(std::string name, Device device, Origin origin, Pattern pattern) {
    register_kernel(std::move(name), {device, origin, std::move(pattern), KernelType::supports,
                                      [](const Match& match) -> std::unique_ptr<Kernel> {
                                          return std::make_unique<KernelType>(match);
                                      }});
}

/// The kernel for the start of `chain`; null if none is registered for it. The longest match wins, then Lamina's over a
/// library's, then the later registered. Kernels::Library takes single operators only, and prefers the libraries.
std::unique_ptr<Kernel> choose_kernel(const std::vector<Node>& chain, PlanBuilder& plan);

}  // namespace lamina
