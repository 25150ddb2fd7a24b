#include <lamina/framework/core/workers.h>
#include <lamina/framework/data/sample_stream.h>
#include <lamina/framework/device/context.h>

#include <algorithm>
#include <utility>

namespace lamina {
namespace {

/// Whole batches, and enough that waiting for the slowest thread costs little.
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
    const Shape rows = sample.batched(device == Device::Cpu ? chunk_ : 2 * chunk_);
    ring_ = Tensor::uninitialized(rows, input.values.type, device);
    staging_ = overlaps() ? Tensor::pinned(rows, ring_.type) : ring_;
}

SampleStream::~SampleStream() { stop(); }

void SampleStream::stop() {
    stopping_ = true;
    if (next_chunk_.valid()) std::exchange(next_chunk_, {}).wait();
    stopping_ = false;
    arrived_ = 0;
}

void SampleStream::set_order(std::span<const std::int32_t> order) {
    stop();
    order_.assign(order.begin(), order.end());
}

Index SampleStream::wait_for(Index position) {
    if (position < arrived_) return arrived_ - position;
    if (!next_chunk_.valid()) {
        context_.synchronize();  // Steps of an earlier pass may be reading any row.
        request(position);
    }
    next_chunk_.get();
    arrived_ = end_of_chunk(position);
    if (arrived_ < std::ssize(order_)) request(arrived_);
    if (overlaps()) {
        copy(rest_of_chunk(staging_, position), rest_of_chunk(ring_, position));
        context_.synchronize();  // The steps on the chunk before, whose rows the next one takes.
    }
    return arrived_ - position;
}

Index SampleStream::end_of_chunk(Index position) const {
    return std::min(round_up(position + 1, chunk_), std::ssize(order_));
}

TensorView SampleStream::rest_of_chunk(const TensorView& rows, Index position) const {
    return rows.slice(position % rows.shape[0], end_of_chunk(position) - position);
}

void SampleStream::request(Index position) {
    const auto read_chunk = [this, position] {
        const TensorView staged = rest_of_chunk(staging_, position);
        share_out(staged.shape[0], context_.execution().threads, [&](Index i) {
            if (!stopping_) read_(order_[position + i], staged.slice(i, 1));
        });
    };
    next_chunk_ = overlaps() ? reader_.run(read_chunk) : std::async(std::launch::deferred, read_chunk);
}

}  // namespace lamina
