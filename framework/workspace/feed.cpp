#include <lamina/framework/core/fail.h>
#include <lamina/framework/data/sample_stream.h>
#include <lamina/framework/device/backend.h>
#include <lamina/framework/device/gather.h>
#include <lamina/framework/objective/criterion.h>
#include <lamina/framework/workspace/batch_advice.h>
#include <lamina/framework/workspace/feed.h>

#include <algorithm>

namespace lamina {
namespace {

PictureMap map_of(const PictureTransform& transform, double scale, const Shape& sample, bool augments) {
    const auto reach = [&](Index side) {
        return static_cast<int>(augments ? transform.crop * static_cast<double>(side) : 0);
    };
    PictureMap map{.height = static_cast<int>(sample[0]),
                   .width = static_cast<int>(sample[1]),
                   .channels = static_cast<int>(sample[2]),
                   .row_reach = reach(sample[0]),
                   .column_reach = reach(sample[1]),
                   .flips = augments && transform.flip};
    for (int channel = 0; channel < map.channels; ++channel) {
        const double deviation = transform.deviation.of_channel(channel);
        map.gains[channel] = scale / deviation;
        map.offsets[channel] = -transform.mean.of_channel(channel) / deviation;
    }
    return map;
}

}  // namespace

Dataset make_resident(const Dataset& data, Device device) {
    const Backend& backend = Backend::of(device);
    Dataset resident = data;
    for (Dataset::Input& input : resident.inputs) {
        if (input.pictures && !backend.has_room_for(input.values)) input = input.as_stream();
        if (!input.read) input.values = backend.make_resident(input.values);
    }
    resident.targets = backend.make_resident(data.targets);
    for (NamedTensor& targets : resident.output_targets) targets.tensor = backend.make_resident(targets.tensor);
    return resident;
}

Index checked_batch_size(const PlanRequest& job) {
    if (job.batch_size < 1 || job.batch_size > max_elements)
        fail("the batch size must be from 1 to {}, not {}", max_elements, job.batch_size);
    return job.batch_size;
}

Feed::Feed(ForwardPropagation& forward, Dataset resident, Index samples, const PlanRequest& job, BatchSharing sharing)
    : forward_(forward),
      data_(std::move(resident)),
      samples_(samples),
      job_(job),
      sharing_(std::move(sharing)),
      position_(Tensor::zeros({1}, DataType::I64, forward.network().execution().device)),
      seed_(Tensor::zeros({1}, DataType::U64, position_.device)),
      taken_(samples) {
    job_.batch_size = std::min(checked_batch_size(job), samples);
    job_.feed = this;
    order_ = Tensor::zeros({own(samples)}, DataType::I32, position_.device);
    for (const Dataset::Input& input : data_.inputs)
        if (input.read)
            streams_.push_back(
                std::make_unique<SampleStream>(forward.context(), input, own(samples), own(job_.batch_size)));
}

Feed::~Feed() { forward_.forget(this); }

PlanRequest Feed::request_for(Index batch_size) const {
    PlanRequest request = job_;
    request.portion = sharing_.portion_of(batch_size);
    request.batch_size = own(batch_size);
    return request;
}

Plan& Feed::activate(Index batch_size) {
    const PlanRequest request = request_for(batch_size);
    try {
        Plan& batch_plan = forward_.plan(request);
        forward_.activate(batch_plan);
        return batch_plan;
    } catch (const TooLarge& error) {
        fail_with_batch_advice(forward_, request, error);
    }
}

void Feed::prepare() {
    const auto prepare_for = [&](Index batch_size, Index batches) {
        // A graph is made again if the arena grows. Ranks must make theirs together, so they wait for the first step.
        if (Plan& batch_plan = activate(batch_size); batch_plan.request().portion.collective)
            sharing_.check(batch_plan.report());
        else
            batch_plan.prepare(batches);
    };
    prepare_for(job_.batch_size, samples_ / job_.batch_size);
    if (const Index rest = samples_ % job_.batch_size; rest > 0) prepare_for(rest, 1);
}

void Feed::start(std::span<const std::int32_t> order, std::uint64_t seed, Index first) {
    if (std::ssize(order) != samples_) fail("a pass needs {} samples, not {}", samples_, order.size());
    std::vector<std::int32_t> own_order;
    if (order_.size() < samples_) order = own_order = sharing_.planned_of(order, job_.batch_size);
    forward_.context().copy(order.data(), order_.data, order_.bytes());
    if (!is_plain()) forward_.context().copy(&seed, seed_.data, sizeof seed);
    for (const auto& stream : streams_) stream->set_order(order);
    restart(first);
}

void Feed::restart(Index first) {
    if (first < 0 || first > samples_ || (first % job_.batch_size != 0 && first != samples_))
        fail("a pass of {} samples resumes only between batches of {}, not at {}", samples_, job_.batch_size, first);
    for (const auto& stream : streams_) stream->stop();
    if (const Index position = own(first); position == 0)
        forward_.context().fill(position_.data, 0, position_.bytes());
    else
        forward_.context().copy(&position, position_.data, sizeof position);
    taken_ = first;
}

Index Feed::wait_for_samples() {
    const Index position = own(taken_);
    const Index left = order_.size() - position;
    Index ready = left;
    for (const auto& stream : streams_) ready = std::min(ready, stream->wait_for(position));
    return ready == left ? samples_ - taken_ : ready / own(job_.batch_size) * job_.batch_size;
}

Plan& Feed::take_batch() {
    if (done()) fail("the pass is over; start another");
    const Index size = std::min(job_.batch_size, wait_for_samples());
    Plan& batch_plan = activate(size);
    taken_ += size;
    return batch_plan;
}

Index Feed::step() {
    const Index before = taken_;
    take_batch().repeat(1);
    return taken_ - before;
}

Index Feed::advance(Index batches) {
    Index left = batches;
    while (left > 0 && !done()) {
        const Index ready = wait_for_samples();
        const Index size = std::min(job_.batch_size, ready);
        const Index count = std::min(left, ready / size);
        activate(size).repeat(count);
        taken_ += count * size;
        left -= count;
    }
    return batches - left;
}

std::vector<double> Feed::step_timed() {
    Plan& batch_plan = take_batch();
    const bool is_one_launch = batch_plan.runs_whole_steps() && order_.device != Device::Cpu;
    const Index more = is_one_launch ? (samples_ - taken_) / job_.batch_size : 0;
    taken_ += more * job_.batch_size;
    return batch_plan.run_timed(1 + more);
}

Gather Feed::gather(std::span<const TensorRef> inputs, std::span<const TensorRef> targets) const {
    Gather gather{.columns = {}, .order = order_, .position = position_, .seed = seed_};
    auto stream = streams_.begin();
    for (size_t i = 0; i < inputs.size(); ++i) {
        const Dataset::Input& input = data_.inputs[i];
        Gather::Column& column =
            gather.columns.emplace_back(Gather::Column{.samples = input.read ? (*stream++)->ring() : input.values,
                                                       .scale = input.scale,
                                                       .is_streamed = static_cast<bool>(input.read),
                                                       .batch = inputs[i]});
        if (input.pictures)
            column.picture =
                map_of(*input.pictures, input.scale, inputs[i]->shape.without_first(), job_.backward != nullptr);
    }
    for (size_t i = 0; i < targets.size(); ++i)
        gather.columns.push_back(
            {.samples = data_.targets_of(job_.loss->losses()[i], *job_.loss), .batch = targets[i]});
    return gather;
}

bool Feed::is_plain() const {
    return std::ranges::none_of(data_.inputs, [](const Dataset::Input& input) { return input.read || input.pictures; });
}

}  // namespace lamina
