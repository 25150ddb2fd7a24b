#include <lamina/framework/core/fail.h>
#include <lamina/framework/core/parallel.h>
#include <lamina/framework/plan/plan.h>
#include <lamina/framework/plan/planner.h>
#include <lamina/framework/workspace/back_propagation.h>

#include <algorithm>

namespace lamina {

Plan::Plan(ForwardPropagation& forward, const PlanRequest& request)
    : forward_(forward), request_(request), schedule_(forward.network().execution().device) {
    // Libraries size their scratch memory for the threads that they will run on.
    const Execution& execution = forward.network().execution();
    const ThreadCount threads(request.threads);

    take_turn();
    Planner(*this).build();
    schedule_.lay_out(execution.poison ? &forward.context() : nullptr);
}

void Plan::place(void* arena) {
    if (arena == arena_) return;
    arena_ = arena;
    schedule_.place(arena);
    captured_ = {};
}

void Plan::take_turn() {
    if (usable_thread_count(request_.threads) < request_.threads)
        fail("a step that began outside an OpenMP parallel region cannot go on inside one");
    if (request_.backward)
        request_.backward->claim_network();
    else
        forward_.network().store().wait_for_writer(&forward_.context());
}

void Plan::run(Phase first, Phase last) {
    take_turn();
    const ThreadCount threads(request_.threads);
    auto& captured = captured_[static_cast<size_t>(first)][static_cast<size_t>(last)];
    if (!captured) {
        const std::vector<Step>& steps = schedule_.steps();
        const std::span chosen(std::ranges::lower_bound(steps, first, {}, &Step::phase),
                               std::ranges::upper_bound(steps, last, {}, &Step::phase));
        // A graph would freeze the addresses of the caller's tensors.
        captured = request_.on_callers_tensors ? in_sequence(chosen) : forward_.context().capture(chosen);
    }
    last_phase_run_.reset();
    captured();
    last_phase_run_ = last;
}

std::vector<double> Plan::run_timed() {
    take_turn();
    const ThreadCount threads(request_.threads);
    last_phase_run_ = Phase::Update;
    return forward_.context().time(schedule_.steps());
}

PlanReport Plan::report() const {
    PlanReport report{.arena_bytes = arena_bytes(), .parameter_bytes = forward_.network().store().bytes()};
    if (request_.backward) report.parameter_bytes += request_.backward->bytes();
    for (const Step& step : schedule_.steps()) report.steps.push_back({step.phase, step.layers, step.kernel});
    return report;
}

}  // namespace lamina
