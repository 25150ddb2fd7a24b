#pragma once

#include <lamina/framework/formula/sweep_program.h>
#include <lamina/framework/schedule/schedule.h>

namespace lamina {

/// A computation of one tensor that can run a sweep over its result, as an epilogue, before that reaches memory.
class Producer {
public:
    Producer() = default;
    virtual ~Producer() = default;
    Producer(const Producer&) = delete;
    Producer& operator=(const Producer&) = delete;

    [[nodiscard]] virtual TensorRef result() const = 0;
    [[nodiscard]] virtual std::vector<TensorRef> operands() const = 0;

    /// Further operands, of which each element of the result reads only its own.
    [[nodiscard]] virtual std::vector<TensorRef> element_operands() const { return {}; }

    /// What else it writes.
    [[nodiscard]] virtual std::vector<TensorRef> side_results() const { return {}; }

    /// Whether the result has every digit of its type, which one from tensor cores has not.
    [[nodiscard]] virtual bool is_exact() const { return false; }

    [[nodiscard]] virtual bool accepts(const SweepProgram& epilogue) const = 0;

    /// The `run` and `scratch` of a step. It writes what the epilogue stores, and so the result only if that says so.
    [[nodiscard]] virtual Step make_step(Schedule& schedule, const SweepProgram& epilogue) const = 0;
};

}  // namespace lamina
