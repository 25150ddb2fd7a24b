#pragma once

#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <thread>

namespace lamina {

/// Runs jobs in turn. Unlike with `std::async`, they share one thread, and so its team and its heap.
class BackgroundThread {
public:
    template <class Job>
    std::future<void> run(Job job) {
        const std::scoped_lock lock(mutex_);
        has_jobs_.notify_one();
        return jobs_.emplace_back(std::move(job)).get_future();
    }

private:
    void work(const std::stop_token& stop) {
        std::unique_lock lock(mutex_);
        while (has_jobs_.wait(lock, stop, [&] { return !jobs_.empty(); })) {
            std::packaged_task<void()> job = std::move(jobs_.front());
            jobs_.pop_front();
            lock.unlock();
            job();
            lock.lock();
        }
    }

    std::mutex mutex_;
    std::condition_variable_any has_jobs_;
    std::deque<std::packaged_task<void()>> jobs_;
    std::jthread thread_{[this](const std::stop_token& stop) { work(stop); }};
};

}  // namespace lamina
