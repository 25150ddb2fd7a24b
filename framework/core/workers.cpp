#include <lamina/framework/core/workers.h>

#include <atomic>
#include <exception>
#include <mutex>

namespace lamina {

void share_out(Index count, int threads, const std::function<void(Index)>& job) {
    std::atomic<Index> first_failed = count;
    std::mutex mutex;
    std::exception_ptr failure;

#pragma omp parallel for schedule(dynamic) num_threads(threads) default(none) \
    shared(count, job, first_failed, mutex, failure)
    for (Index i = 0; i < count; ++i) {
        try {
            if (i < first_failed) job(i);
        } catch (...) {
            const std::scoped_lock lock(mutex);
            if (i > first_failed) continue;
            first_failed = i;
            failure = std::current_exception();
        }
    }
    if (failure) std::rethrow_exception(failure);
}

}  // namespace lamina
