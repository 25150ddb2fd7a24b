#pragma once

#include <lamina/framework/core/index.h>

namespace lamina {

/// That of the `ThreadCount` in force, or else as many as OMP_NUM_THREADS, the affinity and the CPU quota allow.
int default_thread_count();

/// How many of `wanted` threads the caller can get: fewer under OMP_THREAD_LIMIT, and one inside a parallel loop or
/// region. oneDNN divides its work when a plan is made, and goes wrong if it then gets fewer.
int usable_thread_count(int wanted);

/// Sets the threads that the calling thread's loops and library calls use, until the end of the scope.
class ThreadCount {
public:
    explicit ThreadCount(int threads);
    ~ThreadCount();
    ThreadCount(const ThreadCount&) = delete;
    ThreadCount& operator=(const ThreadCount&) = delete;

private:
    int previous_;
    int previously_dynamic_;
};

void run_in_parallel(Index count, Index cost, const void* body, void (*call)(const void*, Index, Index));

/// Calls `body(begin, end)` on ranges that cover [0, count), in parallel when that pays.
/// `cost` is about how many elements one item touches. The body must not throw.
template <class Body>
void parallel_for(Index count, Index cost, const Body& body) {
    run_in_parallel(count, cost, &body, [](const void* erased, Index begin, Index end) {
        (*static_cast<const Body*>(erased))(begin, end);
    });
}

}  // namespace lamina
