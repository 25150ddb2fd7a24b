#include <lamina/framework/core/fail.h>
#include <lamina/framework/core/parallel.h>
#include <lamina/framework/device/backend.h>
#include <lamina/framework/kernel/counters.h>
#include <lamina/framework/network/input_checks.h>
#include <lamina/framework/tensor/convert.h>
#include <lamina/framework/workspace/back_propagation.h>
#include <lamina/framework/workspace/plan.h>
#include <lamina/framework/workspace/sequence_cache.h>

#include <algorithm>

namespace lamina {
namespace {

/// Host memory of at least that size, which is allocated only when it has to grow.
void* room_in(Tensor& buffer, Index bytes) {
    if (buffer.bytes() < bytes) buffer = Tensor::uninitialized({bytes}, DataType::U8);
    return buffer.data;
}

}  // namespace

ForwardPropagation::ForwardPropagation(const Network& network, Queue queue)
    : network_(network),
      context_(Backend::of(network.execution().device).make_context(network.execution(), queue)),
      counters_(std::make_unique<Counters>(*context_, network.output_count())),
      host_outputs_(network.output_count()) {
    network.store().note_user(context_);
}

ForwardPropagation::~ForwardPropagation() {
    if (context_) context_->drain();
}

void ForwardPropagation::destroy_cuda() {
    if (network_.execution().device != Device::Cuda || !context_) return;
    context_->synchronize();
    active_ = nullptr;
    plans_.clear();
    arena_ = {};
    counters_.reset();
    cache_.reset();
    context_.reset();
}

Context& ForwardPropagation::context() const {
    if (!context_) fail("this workspace's GPU resources were released by destroy_cuda; make a new one");
    return *context_;
}

Counters& ForwardPropagation::counters() const {
    std::ignore = context();
    return *counters_;
}

void ForwardPropagation::set_seed(std::uint64_t seed) { counters().set_seed(seed); }

Plan& ForwardPropagation::plan(PlanRequest request) {
    is_extending_ = request.new_positions > 0;
    request.threads = usable_thread_count(network_.execution().threads);
    if (!plans_.empty() && plans_.back()->request() == request) return *plans_.back();
    const auto found = std::ranges::find(plans_, request, &Plan::request);
    if (found != plans_.end()) {
        std::rotate(found, found + 1, plans_.end());
        return *plans_.back();
    }

    constexpr size_t most_plans = 32;
    if (plans_.size() == most_plans) {
        context().synchronize();
        if (active_ == plans_.front().get()) active_ = nullptr;
        plans_.erase(plans_.begin());
    }
    return *plans_.emplace_back(std::make_unique<Plan>(*this, request));
}

void ForwardPropagation::activate(Plan& plan) {
    if (arena_.bytes() < plan.arena_bytes()) {
        context().synchronize();
        active_ = nullptr;
        arena_ = {};
        arena_ = Tensor::uninitialized({plan.arena_bytes()}, DataType::U8, network_.execution().device);
    }
    plan.place(arena_.data);
    active_ = &plan;
    is_extending_ = plan.request().new_positions > 0;
}

void ForwardPropagation::forget(const void* owner) {
    if (context_) context_->drain();
    std::erase_if(plans_, [&](const std::unique_ptr<Plan>& plan) {
        const PlanRequest& request = plan->request();
        const bool ends = request.feed == owner || request.loss == owner || request.backward == owner;
        if (ends && active_ == plan.get()) active_ = nullptr;
        return ends;
    });
}

Plan& ForwardPropagation::active_plan() const {
    std::ignore = context();
    if (!active_) fail("no batch has been run in this workspace; call propagate first");
    return *active_;
}

std::span<const TensorRef> ForwardPropagation::slots(size_t layer) const { return active_plan().slots(layer); }

const Portion& ForwardPropagation::portion() const { return active_plan().request().portion; }

void ForwardPropagation::propagate(std::span<const TensorView> inputs, Mode mode) {
    PlanRequest request{.batch_size = count_samples(inputs, network_)};
    for (size_t i = 0; i < inputs.size(); ++i) check_integers(inputs[i], network_, i);
    if (mode == Mode::Training) {
        if (!backward_) fail("training needs a BackPropagation on this workspace; make one first");
        request.loss = backward_->loss();
        request.backward = backward_;
    }

    Plan& batch_plan = plan(request);
    activate(batch_plan);
    for (size_t i = 0; i < inputs.size(); ++i) upload(inputs[i], *batch_plan.ports().inputs[i]);
    batch_plan.run(Phase::Gather, Phase::Forward);
}

TensorView ForwardPropagation::extend(std::span<const std::int32_t> tokens, Index first) {
    if (!cache_) cache_ = std::make_unique<SequenceCache>(network_);
    const TensorView ids = TensorView::of(tokens.data(), {1, std::ssize(tokens)});
    check_integers(ids, network_, 0);
    cache_->check_room(first, ids.size());

    // Runs of a few lengths serve every call, so that few plans are made.
    constexpr Index longest_run = 256;
    constexpr Index shorter_by = 16;
    for (Index done = 0, run = longest_run; done < ids.size(); done += run) {
        while (run > ids.size() - done) run /= shorter_by;
        Plan& run_plan = plan({.batch_size = 1, .new_positions = run});
        activate(run_plan);
        cache_->advance(context(), first + done, run);
        upload(TensorView::of(&tokens[done], {1, run}), *run_plan.ports().inputs.front());
        run_plan.run(Phase::Gather, Phase::Forward);
    }
    const TensorView& outputs = *active_plan().ports().outputs.front();
    return download(outputs.reshaped({outputs.rows(), outputs.columns()}).slice(outputs.rows() - 1, 1),
                    host_outputs_[0]);
}

TensorView ForwardPropagation::output(size_t position) {
    const std::vector<TensorRef>& outputs = active_plan().ports().outputs;
    if (position >= outputs.size()) std::ignore = network_.output_shape(position);
    return download(*outputs[position], host_outputs_[position]);
}

void ForwardPropagation::upload(const TensorView& source, const TensorView& destination) {
    require_channels_last(source);
    if (!source.data) fail("a tensor shaped {} has a null pointer for its data", to_string(source.shape));
    const bool converts = source.type != destination.type;
    if (source.device != Device::Cpu && (converts || destination.device == Device::Cpu))
        fail("a {} tensor on the GPU was given where {} on the {} is needed; pass it from the host",
             to_string(source.type), to_string(destination.type), destination.device == Device::Cpu ? "host" : "GPU");

    const void* values = source.data;
    if (converts) {
        void* converted = destination.device == Device::Cpu ? destination.data : room_in(staging_, destination.bytes());
        converter(source.type, destination.type)(source.data, converted, source.size(), 1);
        values = converted;
    }
    if (values != destination.data) context().copy(values, destination.data, destination.bytes());
}

TensorView ForwardPropagation::download(const TensorView& source, Tensor& buffer) {
    TensorView host{nullptr, source.shape, resolve(Element::Wide, network_.execution().precision)};
    host.data = room_in(buffer, host.bytes());

    const bool converts = source.type != host.type;
    void* landing = converts ? room_in(staging_, source.bytes()) : host.data;
    context().copy(source.data, landing, source.bytes());
    context().synchronize();
    if (converts) converter(source.type, host.type)(landing, host.data, host.size(), 1);
    return host;
}

}  // namespace lamina
