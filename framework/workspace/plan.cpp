#include <lamina/framework/core/fail.h>
#include <lamina/framework/core/float_mode.h>
#include <lamina/framework/core/parallel.h>
#include <lamina/framework/schedule/fusion.h>
#include <lamina/framework/schedule/masks.h>
#include <lamina/framework/schedule/producer.h>
#include <lamina/framework/workspace/back_propagation.h>
#include <lamina/framework/workspace/plan.h>
#include <lamina/framework/workspace/planner.h>

#include <algorithm>

namespace lamina {
namespace {

// Decaying averages and vanishing gradients end among the denormals, on which many processors are very slow.
FloatMode float_mode_for(const Execution& execution) {
    const bool flushes = execution.kernels == Kernels::Auto && execution.precision != Precision::Fp64;
    return flushes ? flushing_denormals(float_mode()) : float_mode();
}

/// What the calling thread computes with while a plan runs.
struct RunScope {
    RunScope(const PlanRequest& request, const Network& network)
        : threads(request.threads), mode(float_mode_for(network.execution())) {}

    ThreadCount threads;
    ScopedFloatMode mode;
};

/// Gives each step that has a sweep its `run`.
void compile_sweeps(Schedule& schedule, Context& context) {
    for (Step& step : schedule.steps()) {
        if (!step.sweep) continue;
        const SweepProgram program(*step.sweep);
        Step made = within(describe(step), [&] {
            return step.producer ? step.producer->make_step(schedule, program) : context.make_step(schedule, program);
        });
        step.scratch = made.scratch;
        step.run = std::move(made.run);
    }
}

Schedule::Poisoner poisoner_for(Context& context) {
    if (!context.execution().poison) return {};
    return [&context](const TensorView& dead) { context.fill(dead.data, 0xff, dead.bytes()); };
}

}  // namespace

Plan::Plan(ForwardPropagation& forward, const PlanRequest& request)
    : forward_(forward), request_(request), schedule_(forward.network().execution().device) {
    // Libraries size their scratch memory for the threads that they will run on.
    const Execution& execution = forward.network().execution();
    const ThreadCount threads(request.threads);

    take_turn();
    Planner(*this).build();
    if (execution.kernels == Kernels::Auto) fuse_steps(schedule_);
    if (execution.kernels == Kernels::Auto && execution.device != Device::Cpu) keep_signs_as_masks(schedule_);
    compile_sweeps(schedule_, forward.context());
    schedule_.lay_out(poisoner_for(forward.context()));
}

void Plan::place(void* arena) {
    if (arena == arena_) return;
    arena_ = arena;
    schedule_.place(arena);
    captured_ = {};
    captured_several_ = {};
}

void Plan::take_turn() {
    if (usable_thread_count(request_.threads) < request_.threads)
        fail("a step that began outside an OpenMP parallel region cannot go on inside one");
    if (request_.backward)
        request_.backward->claim_network();
    else
        forward_.network().store().wait_for_writer(&forward_.context());
}

const std::function<void()>& Plan::launch_of(Phase first, Phase last) {
    auto& captured = captured_[static_cast<size_t>(first)][static_cast<size_t>(last)];
    if (!captured) {
        const std::vector<Step>& steps = schedule_.steps();
        const std::span chosen(std::ranges::lower_bound(steps, first, {}, &Step::phase),
                               std::ranges::upper_bound(steps, last, {}, &Step::phase));
        // A graph would freeze the addresses of the caller's tensors.
        captured = request_.on_callers_tensors ? in_sequence(chosen) : forward_.context().capture(chosen);
    }
    return captured;
}

void Plan::run(Phase first, Phase last) {
    if (whole_steps_) fail("this plan runs only whole steps");
    take_turn();
    const RunScope scope(request_, forward_.network());
    last_phase_run_.reset();
    launch_of(first, last)();
    last_phase_run_ = last;
}

// The GPU idles for some microseconds between two graphs, which matters if they are short.
Index Plan::steps_at_once() const {
    // Ranks must launch matching graphs, though their plans may differ in length.
    if (request_.portion.collective) return 1;
    constexpr Index steps_in_a_graph = 160;
    const bool has_graphs = forward_.network().execution().device != Device::Cpu;
    return has_graphs ? steps_in_a_graph / std::ssize(schedule_.steps()) : 1;
}

void Plan::prepare(Index count) {
    take_turn();
    if (whole_steps_) return;
    launch_of(Phase::Gather, Phase::Update);
    const Index at_once = steps_at_once();
    if (captured_several_ || at_once <= 1 || count < at_once) return;

    const std::vector<Step>& steps = schedule_.steps();
    several_steps_.clear();
    for (Index i = 0; i < at_once; ++i) several_steps_.insert(several_steps_.end(), steps.begin(), steps.end());
    captured_several_ = forward_.context().capture(several_steps_);
}

void Plan::repeat(Index count) {
    prepare(count);
    if (whole_steps_) {
        const RunScope scope(request_, forward_.network());
        whole_steps_->run(count);
        last_phase_run_ = Phase::Update;
        return;
    }

    for (const Index at_once = steps_at_once(); at_once > 1 && count >= at_once; count -= at_once) {
        captured_several_();
        last_phase_run_ = Phase::Update;
    }
    for (; count > 0; --count) run(Phase::Gather, Phase::Update);
}

std::vector<double> Plan::run_timed(Index count) {
    take_turn();
    const RunScope scope(request_, forward_.network());
    last_phase_run_ = Phase::Update;
    return whole_steps_ ? whole_steps_->run_timed(count) : forward_.context().time(schedule_.steps());
}

PlanReport Plan::report() const {
    PlanReport report{.arena_bytes = arena_bytes(), .parameter_bytes = forward_.network().store().bytes()};
    if (request_.backward) report.parameter_bytes += request_.backward->bytes();
    if (whole_steps_) {
        report.steps = whole_steps_->parts();
        report.arena_bytes += whole_steps_->bytes();
    }
    for (const Step& step : schedule_.steps()) report.steps.push_back({step.phase, step.layers, step.kernel});
    return report;
}

}  // namespace lamina
