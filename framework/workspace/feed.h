#pragma once

#include <lamina/framework/data/dataset.h>
#include <lamina/framework/ranks/batch_sharing.h>
#include <lamina/framework/workspace/plan.h>

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace lamina {

struct Gather;
class SampleStream;

/// The same samples where the device's kernels can read them, except for inputs that are streamed.
Dataset make_resident(const Dataset& data, Device device);

/// The job's batch size. Throws if it is out of range.
Index checked_batch_size(const PlanRequest& job);

/// Takes a workspace through a data set, one whole step for each batch. The device keeps its own place in the order
/// of samples, so the host sends nothing but the launch. The last batch has its true size.
///
/// Where ranks share the batches, the arguments and results here count the samples of all. Only a rank's own reach its
/// device's order and its streams.
class Feed {
public:
    /// A pass has `samples` samples. `job` gives the batch size, and the loss and BackPropagation if any.
    Feed(ForwardPropagation& forward, Dataset resident, Index samples, const PlanRequest& job,
         BatchSharing sharing = {});
    ~Feed();
    Feed(const Feed&) = delete;
    Feed& operator=(const Feed&) = delete;

    /// Makes the plans and reserves the arena now, so that whatever fails does so before the first step.
    void prepare();

    /// Begins a pass over the samples that `order` names. `seed` fixes how training augments each of them. To resume
    /// a pass, `first` skips whole batches.
    void start(std::span<const std::int32_t> order, std::uint64_t seed = 0, Index first = 0);

    /// Begins the same pass again.
    void restart(Index first = 0);

    /// How many samples of the pass are behind.
    [[nodiscard]] Index taken() const { return taken_; }
    [[nodiscard]] bool done() const { return taken_ == samples_; }

    /// Runs the next batch, and returns its size.
    Index step();

    /// Runs that many batches, or those that are left, in as few launches as it can. Returns how many it ran.
    Index advance(Index batches);

    /// Runs the next batch, or all the full ones if that is one launch. Gives the milliseconds of each step of the
    /// plan.
    std::vector<double> step_timed();

    /// The plan of a full batch.
    [[nodiscard]] Plan& plan() const { return forward_.plan(request_for(job_.batch_size)); }

    /// What brings the next batch into a plan's tensors.
    [[nodiscard]] Gather gather(std::span<const TensorRef> inputs, std::span<const TensorRef> targets) const;

    /// Whether a batch is simply rows of `data`, scaled: nothing is streamed, and there are no pictures to transform.
    [[nodiscard]] bool is_plain() const;

    [[nodiscard]] const Dataset& data() const { return data_; }
    [[nodiscard]] const TensorView& order() const { return order_; }
    [[nodiscard]] const TensorView& position() const { return position_; }

private:
    [[nodiscard]] PlanRequest request_for(Index batch_size) const;
    Plan& activate(Index batch_size);
    Plan& take_batch();

    /// Where this rank is in its own order, after so many samples of the pass.
    [[nodiscard]] Index own(Index samples) const { return sharing_.planned_in(samples, job_.batch_size); }

    /// Waits for the next batch, and says how many samples can be taken from here on.
    Index wait_for_samples();

    ForwardPropagation& forward_;
    Dataset data_;
    Index samples_;
    PlanRequest job_;
    BatchSharing sharing_;
    Tensor order_;
    Tensor position_;
    Tensor seed_;
    std::vector<std::unique_ptr<SampleStream>> streams_;  // For each streamed input.
    Index taken_;
};

}  // namespace lamina
