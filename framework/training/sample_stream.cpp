#include <lamina/framework/core/workers.h>
#include <lamina/framework/device/context.h>
#include <lamina/framework/training/sample_stream.h>

#include <algorithm>

namespace lamina {
namespace {

/// Whole batches, and enough that starting the threads and waiting for the last one cost little.
Index samples_in_chunk(const TensorView& values, Index samples, Index batch_size, int threads) {
    constexpr Index per_thread = 32;
    constexpr Index least_bytes = Index{1} << 20;
    constexpr Index most_bytes = Index{256} << 20;
    const Index sample_bytes = values.bytes() / values.shape[0];
    const Index bytes = std::clamp(threads * per_thread * sample_bytes, least_bytes, most_bytes);
    return round_up(std::min(divide_up(bytes, sample_bytes), samples), batch_size);
}

}  // namespace

SampleStream::SampleStream(Context& context, const Dataset::Input& input, Index samples, Index batch_size)
    : context_(context),
      read_(input.read),
      chunk_(samples_in_chunk(input.values, samples, batch_size, context.execution().threads)) {
    const Device device = context.execution().device;
    const Shape sample = input.values.shape.without_first();
    ring_ =
        Tensor::uninitialized(sample.batched(device == Device::Cpu ? chunk_ : 2 * chunk_), input.values.type, device);
    staging_ = overlaps() ? Tensor::pinned(sample.batched(chunk_), ring_.type) : ring_;
}

SampleStream::~SampleStream() { stop(); }

void SampleStream::stop() {
    stopping_ = true;
    next_chunk_ = {};  // Waits for the thread, if one was started.
    stopping_ = false;
    arrived_ = 0;
}

void SampleStream::set_order(std::span<const std::int32_t> order) {
    stop();
    order_.assign(order.begin(), order.end());
}

Index SampleStream::wait_for(Index position) {
    if (position >= arrived_) {
        if (!next_chunk_.valid()) request(position);
        next_chunk_.get();
        arrived_ = end_of_chunk(position);
        if (arrived_ < std::ssize(order_)) request(arrived_);
    }
    return arrived_ - position;
}

Index SampleStream::end_of_chunk(Index position) const {
    return std::min(round_up(position + 1, chunk_), std::ssize(order_));
}

void SampleStream::request(Index position) {
    context_.synchronize();  // Queued steps may be reading the rows that this chunk will take.
    next_chunk_ =
        std::async(overlaps() ? std::launch::async : std::launch::deferred, &SampleStream::load, this, position);
}

void SampleStream::load(Index position) const {
    const Index count = end_of_chunk(position) - position;
    const TensorView staged = staging_.slice(position % chunk_, count);
    share_out(count, context_.execution().threads, [&](Index i) {
        if (!stopping_) read_(order_[position + i], staged.slice(i, 1));
    });
    if (overlaps()) copy(staged, ring_.slice(position % ring_.shape[0], count));
}

}  // namespace lamina
