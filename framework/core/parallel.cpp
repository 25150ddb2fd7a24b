#include <lamina/framework/core/parallel.h>

#include <omp.h>

#include <algorithm>

namespace lamina {

int default_thread_count() { return std::min(omp_get_max_threads(), omp_get_thread_limit()); }

int usable_thread_count(int wanted) {
    return omp_in_parallel() || omp_get_max_active_levels() == 0 ? 1 : std::min(wanted, omp_get_thread_limit());
}

ThreadCount::ThreadCount(int threads) : previous_(omp_get_max_threads()), previously_dynamic_(omp_get_dynamic()) {
    omp_set_num_threads(threads);
    omp_set_dynamic(0);
}

ThreadCount::~ThreadCount() {
    omp_set_num_threads(previous_);
    omp_set_dynamic(previously_dynamic_);
}

void run_in_parallel(Index count, Index cost, const void* body, void (*call)(const void*, Index, Index)) {
    // Below this, waking the other threads takes longer than the work.
    constexpr Index least_parallel_cost = 16384;
    if (count <= 1 || count * cost < least_parallel_cost || omp_get_max_threads() == 1 || omp_in_parallel()) {
        call(body, 0, count);
        return;
    }

    // The team keeps its size even when some threads get nothing, because OpenMP rebuilds it whenever that changes.
#pragma omp parallel default(none) shared(count, body, call)
    {
        const Index workers = std::min<Index>(omp_get_num_threads(), count);
        const Index worker = omp_get_thread_num();
        if (worker < workers) call(body, count * worker / workers, count * (worker + 1) / workers);
    }
}

}  // namespace lamina
