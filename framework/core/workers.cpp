#include <lamina/framework/core/parallel.h>
#include <lamina/framework/core/workers.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>

namespace lamina {

void share_out(Index count, int threads, const std::function<void(Index)>& job) {
    std::atomic<Index> first_failed = count;
    std::mutex mutex;
    std::exception_ptr failure;

    std::atomic<Index> next = 0;
    const ThreadCount limit(threads);
    parallel_for(std::min<Index>(threads, count), max_elements, [&](Index /*begin*/, Index /*end*/) {
        for (Index i = next++; i < first_failed; i = next++) {
            try {
                job(i);
            } catch (...) {
                const std::scoped_lock lock(mutex);
                if (i > first_failed) continue;
                first_failed = i;
                failure = std::current_exception();
            }
        }
    });
    if (failure) std::rethrow_exception(failure);
}

}  // namespace lamina
