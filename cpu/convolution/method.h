#pragma once

#include <lamina/framework/core/host_cache.h>

#include <functional>
#include <memory>
#include <utility>

namespace lamina {
class PlanBuilder;
struct Step;
struct SweepProgram;
}  // namespace lamina

namespace lamina::cpu {

/// Places in a step's scratch memory, which are decided with the plan.
class Scratch {
public:
    /// As many floats for each of some parts.
    struct Buffer {
        Index offset = 0;
        Index pitch = 0;

        [[nodiscard]] float* in(float* scratch, Index part = 0) const { return scratch + offset + part * pitch; }
    };

    Buffer reserve(Index floats, Index parts = 1) {
        const Index pitch = round_up(floats, line_floats);
        return {std::exchange(floats_, floats_ + pitch * parts), pitch};
    }

    [[nodiscard]] Index bytes() const { return floats_ * Index{sizeof(float)}; }

private:
    Index floats_ = 0;
};

/// A way to compute one pass, with all decided but where its tensors lie.
class Method {
public:
    Method() = default;
    virtual ~Method() = default;
    Method(const Method&) = delete;
    Method& operator=(const Method&) = delete;

    [[nodiscard]] Index scratch_bytes() const { return scratch_.bytes(); }
    virtual void run(float* scratch) const = 0;

protected:
    /// For constructors to reserve in.
    Scratch& memory() { return scratch_; }

private:
    Scratch scratch_;
};

/// Completes `step` to run the method, and adds it.
void add_method(PlanBuilder& plan, Step step, std::unique_ptr<Method> method);

using MethodWithEpilogue = std::function<std::unique_ptr<Method>(const SweepProgram& epilogue)>;

/// The same for a method that can run a sweep over the first tensor that the step writes.
void add_method(PlanBuilder& plan, const Step& step, MethodWithEpilogue make);

}  // namespace lamina::cpu
