#pragma once

#include <lamina/framework/tensor/tensor.h>

#include <memory>
#include <string>

namespace lamina {

class Context;
class Ranks;

/// Adds up a device's tensors over the ranks, in order with a context's other work.
class Collective {
public:
    Collective() = default;
    virtual ~Collective() = default;
    Collective(const Collective&) = delete;
    Collective& operator=(const Collective&) = delete;

    /// What its steps are called.
    [[nodiscard]] virtual std::string name() const = 0;

    /// In place. Every rank must ask for the same sums in the same order. On the CPU, one that `may_lag` is sure to be
    /// done only when a later one that may not has returned.
    virtual void sum(const TensorView& values, bool may_lag) = 0;

    /// Each of its steps lists this as written, which keeps them in order.
    [[nodiscard]] TensorRef turn() const { return &turn_; }

private:
    Tensor turn_ = Tensor::zeros({1});
};

/// Registered in `Registry<CollectiveMaker>` under a device's name. All ranks call it together.
struct CollectiveMaker {
    std::unique_ptr<Collective> (*make)(Ranks& ranks, Context& context);
};

}  // namespace lamina
