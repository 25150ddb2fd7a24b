#pragma once

#include <lamina/framework/schedule/report.h>
#include <lamina/framework/tensor/tensor.h>

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace lamina {

class Producer;
struct Sweep;

/// One launch or call. The tensors that it lists are those that the plan keeps alive for it; it may list nulls, and
/// tensors from outside the arena.
struct Step {
    std::string kernel{};
    std::vector<TensorRef> reads{};
    std::vector<TensorRef> writes{};
    TensorRef scratch = nullptr;
    std::function<void()> run{};

    /// Inputs whose memory a written tensor of the same size may take over, if this step is their last reader.
    std::vector<TensorRef> overwritable{};

    /// Whether other steps may run beside this one; see ordering.h.
    bool is_aside = false;

    Phase phase = Phase::Gather;
    std::vector<std::string> layers{};

    // A step with either of these gets its `run` last, when the plan has merged what it can.
    std::shared_ptr<const Sweep> sweep{};
    std::shared_ptr<const Producer> producer{};
};

/// For errors.
inline std::string describe(const Step& step) {
    return step.layers.empty() ? step.kernel : "layer '" + step.layers.front() + "'";
}

/// Something that simply runs each step in turn.
inline std::function<void()> in_sequence(std::span<const Step> steps) {
    return [steps] {
        for (const Step& step : steps) step.run();
    };
}

}  // namespace lamina
