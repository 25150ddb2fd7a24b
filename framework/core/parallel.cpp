#include <lamina/framework/core/control_groups.h>
#include <lamina/framework/core/float_mode.h>
#include <lamina/framework/core/parallel.h>
#include <lamina/framework/core/placement.h>
#include <lamina/framework/core/team.h>

#include <omp.h>

#include <algorithm>

namespace lamina {
namespace {

// The count itself is kept by OpenMP, where oneDNN looks for it.
thread_local int counts_in_force = 0;
thread_local bool is_in_loop = false;

/// What the calling thread's affinity and the process's quota allow. The ranks on a machine take equal shares.
int usable_processors() {
    static const Index quota = ControlGroups().processors();
    const int ranks = placement().local_ranks;
    const Index share = ranks > 1 ? std::clamp<Index>(quota / ranks, 1, cores_for_each_rank()) : quota;
    return static_cast<int>(std::min<Index>(omp_get_num_procs(), share));
}

struct Loop {
    Index count;
    Index parts;
    const void* body;
    void (*call)(const void*, Index, Index);
    FloatMode mode = float_mode();  ///< The caller's.

    void run_part(Index part) const {
        const ThreadCount alone(1);
        const ScopedFloatMode callers(mode);
        is_in_loop = true;
        call(body, count * part / parts, count * (part + 1) / parts);
        is_in_loop = false;
    }
};

}  // namespace

int default_thread_count() {
    const int allowed = std::min(omp_get_max_threads(), omp_get_thread_limit());
    return counts_in_force > 0 ? allowed : std::min(allowed, usable_processors());
}

int usable_thread_count(int wanted) {
    if (wanted == 1 || is_in_loop || omp_in_parallel() || omp_get_max_active_levels() == 0) return 1;
    return std::min(wanted, omp_get_thread_limit());
}

ThreadCount::ThreadCount(int threads) : previous_(omp_get_max_threads()), previously_dynamic_(omp_get_dynamic()) {
    omp_set_num_threads(threads);
    omp_set_dynamic(0);
    ++counts_in_force;
}

ThreadCount::~ThreadCount() {
    --counts_in_force;
    omp_set_num_threads(previous_);
    omp_set_dynamic(previously_dynamic_);
}

void run_in_parallel(Index count, Index cost, const void* body, void (*call)(const void*, Index, Index)) {
    // Below this, waking the other threads takes longer than the work.
    constexpr Index least_parallel_cost = 16384;
    const bool pays = count > 1 && count * cost >= least_parallel_cost;
    const int threads = pays ? usable_thread_count(default_thread_count()) : 1;
    if (threads == 1) {
        call(body, 0, count);
        return;
    }

    const Loop loop{count, std::min<Index>(threads, count), body, call};
    run_on_team(threads, loop.parts, &loop,
                [](const void* job, Index part) { static_cast<const Loop*>(job)->run_part(part); });
}

}  // namespace lamina
