#pragma once

#include <lamina/framework/core/background_thread.h>
#include <lamina/framework/data/dataset.h>

#include <atomic>
#include <future>
#include <span>
#include <vector>

namespace lamina {

class Context;

/// Brings a streamed input to the device a chunk of batches at a time, in the order of a pass. A GPU works on one chunk
/// while the next is read and then copied. On the CPU, reading and computing take turns on the same cores.
class SampleStream {
public:
    /// A pass has `samples` samples.
    SampleStream(Context& context, const Dataset::Input& input, Index samples, Index batch_size);
    ~SampleStream();
    SampleStream(const SampleStream&) = delete;
    SampleStream& operator=(const SampleStream&) = delete;

    /// Where sample `order[i]` arrives in row i, modulo the rows.
    [[nodiscard]] const Tensor& ring() const { return ring_; }

    /// Abandons the pass under way, if any. The next reads nothing before `wait_for`.
    void stop();
    void set_order(std::span<const std::int32_t> order);

    /// Waits until the batch at `position` is in the ring, and says how many samples from there on are. Steps on all
    /// before it must have been queued. Throws what the input's `read` threw.
    Index wait_for(Index position);

private:
    [[nodiscard]] Index end_of_chunk(Index position) const;
    [[nodiscard]] TensorView rest_of_chunk(const TensorView& rows, Index position) const;
    [[nodiscard]] bool overlaps() const { return ring_.device != Device::Cpu; }
    void request(Index position);

    Context& context_;
    Dataset::Reader read_;
    Index chunk_;
    Tensor ring_;
    Tensor staging_;
    std::vector<std::int32_t> order_;
    Index arrived_ = 0;
    std::atomic<bool> stopping_ = false;
    std::future<void> next_chunk_;
    BackgroundThread reader_;
};

}  // namespace lamina
