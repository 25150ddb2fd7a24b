#pragma once

#include <lamina/framework/workspace/forward_propagation.h>
#include <lamina/framework/workspace/whole_step.h>

#include <array>
#include <optional>

namespace lamina {

class Feed;
struct BatchSlice;

struct PlanRequest {
    Index batch_size = 0;
    const Feed* feed = nullptr;  ///< Where batches come from; null when the caller supplies them.
    const Criterion* loss = nullptr;
    BackPropagation* backward = nullptr;  ///< Makes it a training plan.

    /// If not 0, the plan computes so many more positions of the sequence in the workspace's cache.
    Index new_positions = 0;

    const BatchSlice* slice = nullptr;  ///< For a plan that computes a part of another's batch.

    Portion portion{};  ///< If the plan's `batch_size` samples are only part of a batch.

    bool on_callers_tensors = false;  ///< Lets `borrow` point the ports at them.
    int threads = 0;                  ///< The workspace fills this in.

    bool operator==(const PlanRequest&) const = default;
};

/// Everything about a step that can be decided before the first one: its kernels, their order, and where each tensor
/// lies.
class Plan {
public:
    /// The tensors that callers write and read between phases.
    struct Ports {
        std::vector<TensorRef> inputs;
        std::vector<TensorRef> outputs;
        std::vector<TensorRef> targets;  ///< For each loss, like `loss_terms`.
        std::vector<TensorRef> loss_terms;
        std::vector<TensorRef> output_deltas;  ///< Of the outputs without a loss; of the terms with one by sample.
        std::vector<TensorRef> input_deltas;
    };

    Plan(ForwardPropagation& forward, const PlanRequest& request);

    /// Points the tensors into an arena of at least `arena_bytes()`.
    void place(void* arena);

    /// Runs the phases from `first` to `last`, on the GPU as one graph.
    void run(Phase first, Phase last);

    /// For a fed plan: runs every phase `count` times, in as few launches as it can.
    void repeat(Index count);

    /// Does what the first `repeat(count)` would wait for: on the GPU, compiling the kernels and making the graphs.
    void prepare(Index count);

    /// Points a port, and all that shares its memory, at the caller's memory; or with null, back into the arena.
    void borrow(TensorRef port, void* data) { schedule_.borrow(port, data); }

    /// Whether two tensors of this plan are the same memory.
    [[nodiscard]] bool are_shared(TensorRef a, TensorRef b) const { return schedule_.are_shared(a, b); }

    /// Runs every phase, and gives the milliseconds of each step of the report. `count` is 1 unless one launch runs
    /// many whole steps, whose mean it then gives.
    std::vector<double> run_timed(Index count);
    [[nodiscard]] bool runs_whole_steps() const { return whole_steps_ != nullptr; }

    [[nodiscard]] const PlanRequest& request() const { return request_; }
    [[nodiscard]] const Ports& ports() const { return ports_; }
    [[nodiscard]] Index arena_bytes() const { return schedule_.bytes(); }
    [[nodiscard]] std::optional<Phase> last_phase_run() const { return last_phase_run_; }
    [[nodiscard]] std::span<const TensorRef> slots(size_t layer) const { return slots_[layer]; }
    [[nodiscard]] std::span<const TensorRef> delta_slots(size_t layer) const { return delta_slots_[layer]; }
    [[nodiscard]] PlanReport report() const;

private:
    friend class Planner;

    static constexpr size_t phase_count = static_cast<size_t>(Phase::Update) + 1;

    /// Orders this run after other workspaces' training and, if it trains, after all their work.
    void take_turn();

    const std::function<void()>& launch_of(Phase first, Phase last);
    [[nodiscard]] Index steps_at_once() const;

    ForwardPropagation& forward_;
    PlanRequest request_;
    Schedule schedule_;
    Ports ports_;
    std::vector<std::unique_ptr<Kernel>> kernels_;

    // By layer, with each loss as one more.
    std::vector<std::vector<TensorRef>> slots_;
    std::vector<std::vector<TensorRef>> delta_slots_;

    void* arena_ = nullptr;
    std::array<std::array<std::function<void()>, phase_count>, phase_count> captured_;  // By first and last phase.
    std::optional<Phase> last_phase_run_;

    std::unique_ptr<WholeSteps> whole_steps_;  // In place of all the schedule's steps.
    std::vector<Step> several_steps_;          // The schedule several times over.
    std::function<void()> captured_several_;
};

}  // namespace lamina
