#include <lamina/framework/core/fail.h>
#include <lamina/framework/core/parallel.h>
#include <lamina/framework/core/workers.h>
#include <lamina/framework/network/input_checks.h>
#include <lamina/framework/tensor/overlap.h>
#include <lamina/framework/workspace/plan.h>
#include <lamina/framework/workspace/predictor.h>

#include <algorithm>
#include <bit>
#include <functional>

namespace lamina {
namespace {

Index power_of_two_within(Index count) { return static_cast<Index>(std::bit_floor(static_cast<size_t>(count))); }

/// On the CPU filler samples would cost their full time, so a batch is cut up: in powers of two, and below 64 in sizes
/// of three binary digits. That makes at most 27 sizes.
Index piece_within(Index samples) {
    const Index power = power_of_two_within(samples);
    const Index unit = power >= 64 ? power : std::max<Index>(1, power / 4);
    return samples / unit * unit;
}

/// On the GPU launches and plans cost more than filler samples do.
Index piece_around(Index samples) { return power_of_two_within(2 * samples - 1); }

// The most values in the widest layer's output.
constexpr Index gpu_budget = Index{256} << 20;
constexpr Index cpu_budget = Index{8} << 20;
constexpr Index slice_budget = Index{1} << 19;

Index largest_piece_for(const Network& network, Index budget) {
    Index widest = 1;
    for (const Graph::Input& input : network.graph().inputs()) widest = std::max(widest, input.shape.size());
    for (const Layer& layer : network.layers()) widest = std::max(widest, layer.output_shape().size());
    return power_of_two_within(std::clamp<Index>(budget / widest, 1, 8192));
}

bool can_divide_batches(const Network& network) {
    return std::ranges::all_of(network.layers(), [](const Layer& layer) {
        return std::ranges::all_of(layer.operators(), [](const auto& op) { return op->keeps_samples_apart(false); });
    });
}

/// `count` entries of the first axis, from `first` on, in one row.
TensorView part_of(const TensorView& tensor, Index width, Index first, Index count) {
    return {static_cast<std::byte*>(tensor.data) + first * width * size_of(tensor.type),
            {count * width},
            tensor.type,
            tensor.device};
}

Index width_of(TensorRef port) { return port->size() / port->shape[0]; }

}  // namespace

Predictor::Predictor(const Network& network)
    : forward_(network),
      is_on_cpu_(network.execution().device == Device::Cpu),
      divides_batches_(can_divide_batches(network)),
      largest_piece_(divides_batches_ ? largest_piece_for(network, is_on_cpu_ ? cpu_budget : gpu_budget)
                                      : max_elements),
      parameters_(network.parameter_count()) {
    for (size_t i = 0; i < network.output_count(); ++i) output_shapes_.push_back(network.output_shape(i));
}

void Predictor::predict(std::span<const float> input, std::span<float> output) {
    const Graph::Input& wanted = forward_.network().graph().inputs().front();
    const Index samples = std::ssize(input) / wanted.shape.size();
    if (samples * wanted.shape.size() != std::ssize(input))
        fail("input '{}' takes samples of {} values, shaped {}, but is given {} values", wanted.name,
             wanted.shape.size(), to_string(wanted.shape), input.size());
    predict(TensorView::of(input.data(), wanted.shape.batched(samples)),
            TensorView::of(output.data(), {std::ssize(output)}));
}

void Predictor::check_outputs(std::span<const TensorView> inputs, std::span<const TensorView> outputs,
                              Index samples) const {
    if (outputs.empty() || outputs.size() > output_shapes_.size())
        fail("the network has {} output(s), but is given room for {}", output_shapes_.size(), outputs.size());
    for (size_t i = 0; i < outputs.size(); ++i) {
        const TensorView& output = outputs[i];
        require_channels_last(output);
        if (output.size() != samples * output_shapes_[i].size())
            fail("output {} has room for {} values, but {} sample(s) give {}, shaped {}", i, output.size(), samples,
                 samples * output_shapes_[i].size(), to_string(output_shapes_[i].batched(samples)));
        if (!output.data) fail("output {} has a null pointer for its data", i);
        if (!is_floating(output.type)) fail("output {} holds {} instead of floats", i, to_string(output.type));
        if (std::ranges::any_of(inputs, [&](const TensorView& input) { return overlap(input, output); }))
            fail("output {} overlaps an input; give it memory of its own", i);
    }
}

Plan& Predictor::plan_for(Index samples) {
    samples = std::min(samples, largest_piece_);
    if (divides_batches_) samples = is_on_cpu_ ? piece_within(samples) : piece_around(samples);
    Plan& plan = forward_.plan({.batch_size = samples});
    for (const TensorRef output : plan.ports().outputs)
        if (output->shape[0] != samples)
            fail("the network gives {} samples for {}; run it in a ForwardPropagation", output->shape[0], samples);
    forward_.activate(plan);
    return plan;
}

void Predictor::supply(Plan& plan, TensorRef port, const TensorView& input, Index first, Index count) {
    const Index width = width_of(port);
    const TensorView piece = part_of(input, width, first, count);

    // Pointing a plan elsewhere takes about as long as copying this much.
    constexpr Index least_borrowed_bytes = 16384;
    if (is_on_cpu_ && port->bytes() >= least_borrowed_bytes) {
        const bool is_read_in_place = count > 0 && piece.type == port->type && piece.device == Device::Cpu;
        plan.borrow(port, is_read_in_place ? piece.data : nullptr);
    }
    if (count > 0) forward_.upload(piece, part_of(*port, width, 0, count));
    if (count < port->shape[0]) {
        const TensorView filler = part_of(*port, width, count, port->shape[0] - count);
        forward_.context().fill(filler.data, 0, filler.bytes());
    }
}

void Predictor::predict(std::span<const TensorView> inputs, std::span<const TensorView> outputs) {
    const Network& network = forward_.network();
    const Index samples = count_samples(inputs, network);
    for (size_t i = 0; i < inputs.size(); ++i) check_integers(inputs[i], network, i);
    check_outputs(inputs, outputs, samples);

    const Index slices = slices_for(samples);
    const auto run_slice = [&](Index i) {
        slices_[i]->run(inputs, outputs, samples * i / slices, samples * (i + 1) / slices);
    };
    if (slices == 0)
        run(inputs, outputs, 0, samples);
    else
        share_out(slices, static_cast<int>(slices), std::cref(run_slice));
}

Index Predictor::slices_for(Index samples) {
    constexpr Index most_parameters = Index{1} << 19;
    constexpr Index least_samples = 8;
    constexpr Index least_multiplications = Index{1} << 18;
    if (samples < 2 * least_samples || !is_on_cpu_ || !divides_batches_ || parameters_ > most_parameters) return 0;

    const Network& network = forward_.network();
    const Index threads = usable_thread_count(network.execution().threads);
    const Index each = samples / threads;
    if (threads == 1 || each < least_samples || each * parameters_ < least_multiplications) return 0;
    while (std::ssize(slices_) < threads)
        slices_.emplace_back(std::make_unique<Predictor>(network))->largest_piece_ =
            largest_piece_for(network, slice_budget);
    return threads;
}

void Predictor::run(std::span<const TensorView> inputs, std::span<const TensorView> outputs, Index first, Index end) {
    Context& context = forward_.context();
    while (first < end) {
        Plan& plan = plan_for(end - first);
        const Index count = std::min(end - first, plan.request().batch_size);
        for (size_t i = 0; i < inputs.size(); ++i) supply(plan, plan.ports().inputs[i], inputs[i], first, count);
        plan.run(Phase::Gather, Phase::Forward);
        for (size_t i = 0; i < outputs.size(); ++i) {
            const Index width = output_shapes_[i].size();
            const TensorView result = part_of(*plan.ports().outputs[i], width, 0, count);
            const TensorView room = part_of(outputs[i], width, first, count);
            if (result.type == room.type && (!is_on_cpu_ || room.device == Device::Cpu))
                context.copy(result.data, room.data, room.bytes());
            else
                copy(forward_.download(result, forward_.host_outputs_[i]), room);
        }
        first += count;
    }
    context.synchronize();
}

void Predictor::reserve(Index samples) {
    if (samples < 1) fail("a Predictor can reserve for 1 sample or more, not {}", samples);
    warm(samples);
    if (const Index slices = slices_for(samples); slices > 0)
        share_out(slices, static_cast<int>(slices), [&](Index i) { slices_[i]->warm(divide_up(samples, slices)); });
}

void Predictor::warm(Index samples) {
    const auto for_each_plan = [&](const auto& action) {
        for (Index rest = std::min(samples, largest_piece_); rest > 0;) {
            Plan& plan = plan_for(rest);
            action(plan);
            if (!divides_batches_) return;
            rest = is_on_cpu_ ? plan.request().batch_size - 1 : plan.request().batch_size / 2;
        }
    };
    // The arena grows to its last size first, since a plan that moves has to be captured again.
    for_each_plan([](Plan& /*plan*/) {});
    for_each_plan([&](Plan& plan) {
        for (const TensorRef port : plan.ports().inputs) supply(plan, port, {}, 0, 0);
        plan.run(Phase::Gather, Phase::Forward);
        for (size_t i = 0; i < output_shapes_.size() && !is_on_cpu_; ++i) forward_.output(i);
    });
}

}  // namespace lamina
