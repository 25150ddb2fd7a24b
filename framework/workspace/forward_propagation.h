#pragma once

#include <lamina/framework/device/backend.h>
#include <lamina/framework/network/network.h>
#include <lamina/framework/objective/metrics.h>

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace lamina {

class Counters;
class Criterion;
class Plan;
class SequenceCache;
struct PlanRequest;
struct Portion;

enum class Mode : std::uint8_t { Inference, Training };

/// One thread's workspace for running a network: the arena, the stream and library handles, the random counter and
/// the plans. The first call with a batch size and mode makes its plan; later ones allocate nothing.
class ForwardPropagation {
public:
    explicit ForwardPropagation(const Network& network, Queue queue = Queue::Own);
    ~ForwardPropagation();
    ForwardPropagation(const ForwardPropagation&) = delete;
    ForwardPropagation& operator=(const ForwardPropagation&) = delete;

    /// Runs a batch, with one tensor for each input of the network. On the GPU it does not wait for the result.
    /// Training needs a BackPropagation on this workspace.
    void propagate(std::span<const TensorView> inputs, Mode mode = Mode::Inference);
    void propagate(const TensorView& input, Mode mode = Mode::Inference) { propagate({&input, 1}, mode); }

    /// An output of the last batch, on the host: fp32, or fp64 at that precision. The next call reuses its memory.
    TensorView output(size_t position = 0);

    TensorView predict(const TensorView& input) {
        propagate(input);
        return output();
    }

    /// Runs the tokens of one sequence from position `first` on, and gives the output at the last of them, as `output`
    /// does. Earlier positions are as earlier calls left them in this workspace's cache. Needs `can_cache(network)`.
    TensorView extend(std::span<const std::int32_t> tokens, Index first);

    /// Restarts the random numbers of dropout.
    void set_seed(std::uint64_t seed);

    /// Releases this workspace's GPU resources now, after which it cannot run. Does nothing on the CPU.
    void destroy_cuda();

    [[nodiscard]] const Network& network() const { return network_; }

    // For operators and plans.

    /// A layer's slots in the plan that is running.
    [[nodiscard]] std::span<const TensorRef> slots(size_t layer) const;
    [[nodiscard]] Context& context() const;
    [[nodiscard]] Counters& counters() const;

    /// That of the plan that is running.
    [[nodiscard]] const Portion& portion() const;

    /// Null unless the plan that is being made or run extends a sequence.
    [[nodiscard]] const SequenceCache* cache() const { return is_extending_ ? cache_.get() : nullptr; }

    /// Made on first use and then kept, within a limit. The reference lasts until another plan is asked for.
    Plan& plan(PlanRequest request);

    /// Places a plan in the arena, which grows if it must, and makes it the one that operators and `output` see.
    void activate(Plan& plan);

    /// Drops the plans that refer to a feed, loss or BackPropagation that is about to end.
    void forget(const void* owner);

private:
    friend class BackPropagation;
    friend class Predictor;

    [[nodiscard]] Plan& active_plan() const;

    /// Sends a caller's tensor, of any type and on either device, to a tensor of the active plan.
    void upload(const TensorView& source, const TensorView& destination);

    /// A tensor of the active plan on the host, in the wide type, in `buffer`.
    TensorView download(const TensorView& source, Tensor& buffer);

    const Network& network_;
    std::shared_ptr<Context> context_;
    std::unique_ptr<Counters> counters_;
    std::unique_ptr<SequenceCache> cache_;
    bool is_extending_ = false;
    Tensor arena_;
    std::vector<std::unique_ptr<Plan>> plans_;  // The most recently used is last.
    Plan* active_ = nullptr;
    BackPropagation* backward_ = nullptr;
    Tensor staging_;
    std::vector<Tensor> host_outputs_;
};

}  // namespace lamina
