#include <lamina/framework/core/fail.h>
#include <lamina/framework/core/random.h>
#include <lamina/framework/device/backend.h>
#include <lamina/framework/training/feed.h>

#include <numeric>

namespace lamina {

Dataset make_resident(const Dataset& data, Device device) {
    const Backend& backend = Backend::of(device);
    Dataset resident = data;
    for (Dataset::Input& input : resident.inputs) input.values = backend.make_resident(input.values);
    resident.targets = backend.make_resident(data.targets);
    for (NamedTensor& targets : resident.output_targets) targets.tensor = backend.make_resident(targets.tensor);
    return resident;
}

Index checked_batch_size(const PlanRequest& job) {
    if (job.batch_size < 1 || job.batch_size > max_elements)
        fail("the batch size must be from 1 to {}, not {}", max_elements, job.batch_size);
    return job.batch_size;
}

std::vector<std::int32_t> in_order(Index count) {
    std::vector<std::int32_t> order(count);
    std::iota(order.begin(), order.end(), 0);
    return order;
}

void shuffle(std::span<std::int32_t> order, std::uint64_t seed) {
    const RandomSequence sequence(seed);
    for (size_t left = order.size(); left > 1; --left)
        std::swap(order[left - 1], order[sequence.branch(left).key() % left]);
}

Feed::Feed(ForwardPropagation& forward, Dataset resident, Index samples, const PlanRequest& job)
    : forward_(forward),
      data_(std::move(resident)),
      job_(job),
      order_(Tensor::zeros({samples}, DataType::I32, forward.network().execution().device)),
      position_(Tensor::zeros({1}, DataType::I64, order_.device)),
      taken_(samples) {
    job_.batch_size = std::min(checked_batch_size(job), samples);
    job_.feed = this;
}

Feed::~Feed() { forward_.forget(this); }

Plan& Feed::activate(Index batch_size) {
    PlanRequest request = job_;
    request.batch_size = batch_size;
    Plan& batch_plan = forward_.plan(request);
    forward_.activate(batch_plan);
    return batch_plan;
}

void Feed::prepare() {
    activate(job_.batch_size);
    if (const Index rest = order_.size() % job_.batch_size; rest > 0) activate(rest);
}

void Feed::start(std::span<const std::int32_t> order) {
    if (std::ssize(order) != order_.size()) fail("a pass needs {} samples, not {}", order_.size(), order.size());
    forward_.context().copy(order.data(), order_.data, order_.bytes());
    restart();
}

void Feed::restart() {
    forward_.context().fill(position_.data, 0, position_.bytes());
    taken_ = 0;
}

Plan& Feed::take_batch() {
    if (done()) fail("the pass is over; start another");
    Plan& batch_plan = activate(std::min(job_.batch_size, order_.size() - taken_));
    taken_ += batch_plan.request().batch_size;
    return batch_plan;
}

Index Feed::step() {
    Plan& batch_plan = take_batch();
    batch_plan.repeat(1);
    return batch_plan.request().batch_size;
}

Index Feed::advance(Index batches) {
    const Index full = std::min(batches, (order_.size() - taken_) / job_.batch_size);
    if (full > 0) activate(job_.batch_size).repeat(full);
    taken_ += full * job_.batch_size;
    if (full == batches || done()) return full;
    step();
    return full + 1;
}

std::vector<double> Feed::step_timed() { return take_batch().run_timed(); }

}  // namespace lamina
