#pragma once

#include <lamina/framework/schedule/schedule.h>

namespace lamina {

/// What passes over a schedule ask about its steps and the tensors between them. Steps are given by position.
class StepLinks {
public:
    explicit StepLinks(const Schedule& schedule) : schedule_(schedule), steps_(schedule.steps()) {}

    /// Whether they are names for the same memory.
    [[nodiscard]] bool are_same(TensorRef a, TensorRef b) const;
    [[nodiscard]] bool lists(const std::vector<TensorRef>& tensors, TensorRef tensor) const;

    /// The next step that reads or writes the tensor; the number of steps if none does.
    [[nodiscard]] size_t next_user(TensorRef tensor, size_t after) const;
    [[nodiscard]] bool is_needed_after(TensorRef tensor, size_t step) const;

    /// Whether two steps may run in either order.
    [[nodiscard]] bool commute(size_t a, size_t b) const;

    /// Whether `moving` may pass all the steps that lie between it and `other`.
    [[nodiscard]] bool can_reach(size_t moving, size_t other) const;

private:
    const Schedule& schedule_;
    const std::vector<Step>& steps_;
};

}  // namespace lamina
