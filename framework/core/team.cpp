#include <lamina/framework/core/fail.h>
#include <lamina/framework/core/team.h>

#include <omp.h>
#include <pthread.h>

#include <atomic>
#include <chrono>
#include <memory>
#include <optional>
#include <system_error>
#include <thread>
#include <tuple>
#include <vector>

namespace lamina {
namespace {

using Clock = std::chrono::steady_clock;
using Call = void (*)(const void*, Index);

/// A few times what it takes to wake a thread, and longer than the gaps between the loops of a step.
constexpr std::chrono::microseconds patience{200};

void relax() {
#ifdef __x86_64__
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
}

/// A thread, and the one part that it is offered.
class alignas(128) Helper {
public:
    explicit Helper(Index part) : part_(part), thread_([this] { serve(); }) {}
    Helper(const Helper&) = delete;
    Helper& operator=(const Helper&) = delete;

    ~Helper() {
        change_to(Dismissed);
        thread_.join();
    }

    void offer(const void* job, Call call) {
        job_ = job;
        call_ = call;
        change_to(Offered);
    }

    /// Whether it had not begun, and now will not.
    bool take_back() { return state_ == Offered && change(Offered, Idle); }

    void await() { wait_while(Working, Awaited); }

private:
    // Whoever ends Asleep or Awaited wakes the other side.
    enum State : int { Idle, Asleep, Offered, Working, Awaited, Dismissed };

    bool change(int from, State to) { return state_.compare_exchange_strong(from, to); }

    void change_to(State state) {
        if (const int last = state_.exchange(state); last == Asleep || last == Awaited) state_.notify_all();
    }

    void wait_while(State state, State sleeping) {
        constexpr int looks_between_clocks = 64;
        for (Clock::time_point start;;) {
            for (int look = 0; look < looks_between_clocks; ++look, relax())
                if (state_ != state) return;
            if (start == Clock::time_point()) start = Clock::now();
            if (Clock::now() - start > patience) break;
        }
        if (change(state, sleeping)) state_.wait(sleeping);
    }

    void serve() {
        while (state_ != Dismissed) {
            wait_while(Idle, Asleep);
            if (!change(Offered, Working)) continue;
            call_(job_, part_);
            change_to(Idle);
        }
    }

    std::atomic<int> state_ = Idle;
    const void* job_ = nullptr;
    Call call_ = nullptr;
    Index part_;
    std::thread thread_;
};

// It has no destructor, so it can still be read when the team has ended.
thread_local bool has_team_ended = false;

struct Team {
    Team() {
        // A child process has none of the threads, and so must neither wait for them nor end them.
        static const int status = pthread_atfork(nullptr, nullptr, [] {
            if (has_team_ended) return;
            for (std::unique_ptr<Helper>& helper : of_this_thread().helpers) std::ignore = helper.release();
            of_this_thread().helpers.clear();
        });
        if (status != 0) fail("cannot prepare threads for fork: {}", std::system_category().message(status));
    }
    ~Team() { has_team_ended = true; }
    Team(const Team&) = delete;
    Team& operator=(const Team&) = delete;

    static Team& of_this_thread() {
        thread_local Team team;
        return team;
    }

    void grow_to(Index parts) {
        try {
            while (std::ssize(helpers) + 1 < parts) helpers.push_back(std::make_unique<Helper>(helpers.size() + 1));
        } catch (const std::system_error& error) {
            fail("cannot start {} threads: {}; use fewer", parts, error.what());
        }
    }

    std::vector<std::unique_ptr<Helper>> helpers;
};

thread_local std::optional<Clock::time_point> openmp_busy_until;

bool is_openmp_better() {
    // OMP_PROC_BIND pins the caller to one core, which new threads would inherit.
    if (omp_get_proc_bind() != omp_proc_bind_false) return true;
    if (openmp_busy_until && Clock::now() > *openmp_busy_until) openmp_busy_until.reset();
    return openmp_busy_until.has_value();
}

}  // namespace

void note_openmp_call() { openmp_busy_until = Clock::now() + std::chrono::seconds(1); }

void run_on_team(int threads, Index parts, const void* job, Call call) {
    if (has_team_ended || is_openmp_better()) {
        // All the threads, even if some get nothing, because OpenMP rebuilds its team whenever the size changes.
#pragma omp parallel for num_threads(threads) schedule(static, 1) default(none) shared(parts, job, call)
        for (Index part = 0; part < parts; ++part) call(job, part);
        return;
    }

    Team& team = Team::of_this_thread();
    team.grow_to(parts);
    for (Index part = 1; part < parts; ++part) team.helpers[part - 1]->offer(job, call);
    call(job, 0);
    for (Index part = 1; part < parts; ++part)
        if (team.helpers[part - 1]->take_back()) call(job, part);
    for (Index part = 1; part < parts; ++part) team.helpers[part - 1]->await();
}

}  // namespace lamina
