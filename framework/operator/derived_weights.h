#pragma once

#include <lamina/framework/tensor/tensor.h>

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <string>

namespace lamina {

/// What CPU kernels compute from a network's parameters and then keep, such as packed weights. All plans and threads
/// share each copy, and it is computed again on its first use after a change. Only plans that do not train may use
/// them, since a training step counts as a change when it begins.
class DerivedWeights {
public:
    using Fill = std::function<void(void* memory)>;

    class Copy {
    public:
        Copy(const DerivedWeights& all, Index bytes, Fill fill) : all_(all), bytes_(bytes), fill_(std::move(fill)) {}

        /// Up to date.
        const void* data() {
            if (revision_.load(std::memory_order_acquire) != all_.revision_.load(std::memory_order_relaxed)) refresh();
            return memory_.data;
        }

    private:
        void refresh();

        const DerivedWeights& all_;
        Index bytes_;
        Fill fill_;
        Tensor memory_;
        std::mutex mutex_;
        std::atomic<std::uint64_t> revision_ = 0;
    };

    /// The copy of `source` in that layout, which lasts as long as anything holds it. `fill` may outlive the kernel
    /// that gives it, so it must refer to nothing but the network's operators.
    std::shared_ptr<Copy> find(const void* source, const std::string& layout, Index bytes, Fill fill);

    /// For whatever writes a parameter, while no other thread uses the network.
    void note_change() { revision_.fetch_add(1, std::memory_order_relaxed); }

    /// For an operator's view of a parameter that users may write from now on, at any time between runs.
    void watch(const TensorView& parameter);

    /// Before a run: notes a change if the watched parameters differ from their snapshots. Threads may call it at once,
    /// and only one notes it, since a copy must not be packed again while another thread reads it.
    void compare_watched();

private:
    struct Watched {
        TensorView values;
        Tensor snapshot;

        [[nodiscard]] bool has_changed() const;
    };

    std::atomic<std::uint64_t> revision_ = 1;
    std::atomic<bool> watches_ = false;
    std::shared_mutex mutex_;
    std::map<TensorRef, Watched> watched_;
    std::map<std::pair<const void*, std::string>, std::weak_ptr<Copy>> copies_;
};

}  // namespace lamina
