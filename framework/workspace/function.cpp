#include <lamina/framework/core/fail.h>
#include <lamina/framework/network/input_checks.h>
#include <lamina/framework/tensor/overlap.h>
#include <lamina/framework/workspace/function.h>
#include <lamina/framework/workspace/plan.h>

#include <algorithm>

namespace lamina {
namespace {

Graph applying(const LayerDefinition& layer, const std::vector<Shape>& sample_shapes) {
    Graph graph;
    Names inputs;
    for (const Shape& shape : sample_shapes)
        inputs.push_back(graph.input(fmt::format("input_{}", inputs.size()), shape));
    graph.add(layer, inputs);
    return graph;
}

/// The shape that a tensor would have with its channels last.
Shape channels_last(const TensorView& tensor) {
    if (tensor.layout == Layout::ChannelsLast || tensor.shape.rank() < 3) return tensor.shape;
    std::array<Index, Shape::max_rank> extents{};
    const std::span shape(extents.begin(), std::ranges::copy(tensor.shape, extents.begin()).out);
    std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
    return Shape(shape);
}

void require_shape(const TensorView& tensor, TensorRef port, std::string_view role) {
    if (channels_last(tensor) != port->shape)
        fail("{} is shaped {} with its channels last, but must be {}", role, to_string(channels_last(tensor)),
             to_string(port->shape));
    if (!tensor.data) fail("{} has a null pointer for its data", role);
}

bool is_plain(Blend blend) { return blend.alpha == 1 && blend.beta == 0; }

/// Blends across devices, types and layouts.
void transfer(const TensorView& source, const TensorView& destination, Blend blend) {
    if (source.device != destination.device) {
        Tensor moved = Tensor::copy_of(source, source.type, destination.device);
        moved.layout = source.layout;
        transfer(moved, destination, blend);
    } else if (source.layout != destination.layout) {
        add_to(destination, to_layout(source, destination.layout), blend);
    } else if (source.data != destination.data || source.type != destination.type || !is_plain(blend)) {
        add_to(destination, source, blend);
    }
}

}  // namespace

Function::Function(const LayerDefinition& layer, const std::vector<Shape>& sample_shapes, const Execution& execution)
    : Function(applying(layer, sample_shapes), execution) {}

Function::Function(Graph graph, const Execution& execution)
    : network_(std::move(graph), execution), forward_(network_, Queue::Thread) {
    if (network_.output_count() != 1) fail("a Function has one output, not {}", network_.output_count());
}

Shape Function::output_shape(Index samples) const {
    const Graph& graph = network_.graph();
    std::vector<Index> counts(graph.inputs().size(), samples);
    for (size_t i = 0; i < graph.layers().size(); ++i) {
        Index count = counts[graph.source(graph.layers()[i].from.front()).value];
        for (const auto& op : network_.layers()[i].operators()) count = op->output_samples(count);
        counts.push_back(count);
    }
    return network_.output_shape().batched(counts[graph.value_index(graph.outputs().front())]);
}

bool Function::lend(TensorRef port, const TensorView& tensor) {
    // A view, or a gradient that passes through unchanged, makes two ports one piece of memory.
    if (std::ranges::any_of(taken_, [&](TensorRef other) { return plan_->are_shared(port, other); })) return false;

    const Index alignment = port->device == Device::Cpu ? size_of(port->type) : Tensor::alignment;
    const bool suits = tensor.data && tensor.type == port->type && tensor.device == port->device &&
                       tensor.layout == Layout::ChannelsLast &&
                       reinterpret_cast<std::intptr_t>(tensor.data) % alignment == 0 &&
                       std::ranges::none_of(taken_, [&](TensorRef other) { return overlap(tensor, *other); });
    plan_->borrow(port, suits ? tensor.data : nullptr);
    taken_.push_back(port);
    return suits;
}

void Function::supply(TensorRef port, const TensorView& tensor, double factor) {
    if (!lend(port, factor == 1 ? tensor : TensorView())) transfer(tensor, *port, {.alpha = factor});
}

void Function::forward(std::span<const TensorView> inputs, const TensorView& output, Blend blend, Mode mode) {
    plan_ = nullptr;
    if (inputs.size() != network_.graph().inputs().size())
        fail("the function has {} input(s), but is given {}", network_.graph().inputs().size(), inputs.size());
    if (inputs.front().shape.rank() == 0 || inputs.front().empty()) fail("there are no samples");

    const bool trains = mode == Mode::Training;
    if (trains && !backward_)
        backward_ = std::make_unique<BackPropagation>(network_, forward_, Objective{.input_deltas = true});
    Plan& plan = forward_.plan({.batch_size = inputs.front().shape[0],
                                .backward = trains ? backward_.get() : nullptr,
                                .on_callers_tensors = true});
    const Plan::Ports& ports = plan.ports();
    for (size_t i = 0; i < inputs.size(); ++i) {
        require_shape(inputs[i], ports.inputs[i], "an input");
        check_integers(inputs[i], network_, i);
    }
    require_shape(output, ports.outputs.front(), "the output");

    forward_.activate(plan);
    plan_ = &plan;
    taken_.clear();
    for (size_t i = 0; i < inputs.size(); ++i) {
        // The backward pass may read an input that the output overwrites, so the plan keeps a copy of that one.
        if (trains && overlap(inputs[i], output)) {
            lend(ports.inputs[i], {});
            transfer(inputs[i], *ports.inputs[i], {});
        } else {
            supply(ports.inputs[i], inputs[i]);
        }
    }
    const bool lent = lend(ports.outputs.front(), is_plain(blend) ? output : TensorView());
    plan.run(Phase::Gather, Phase::Forward);
    if (!lent) transfer(*ports.outputs.front(), output, blend);
    forward_alpha_ = blend.alpha;
}

Tensor Function::operator()(std::span<const TensorView> inputs, Mode mode) {
    if (inputs.empty() || inputs.front().shape.rank() == 0) fail("there are no samples");
    const Execution& execution = network_.execution();
    result_ = Tensor::uninitialized(output_shape(inputs.front().shape[0]), resolve(Element::Compute, execution),
                                    execution.device);
    forward(inputs, result_, {}, mode);
    return inputs.front().layout == Layout::ChannelsLast ? result_ : to_layout(result_, inputs.front().layout);
}

void Function::backward(const TensorView& output_delta, std::span<const TensorView> input_deltas, Blend blend) {
    if (!plan_ || !plan_->request().backward || plan_->last_phase_run() != Phase::Forward)
        fail("backward must come directly after forward in Mode::Training");
    const Plan::Ports& ports = plan_->ports();
    if (input_deltas.size() != ports.input_deltas.size())
        fail("the function has {} input(s), but is given {} deltas", ports.input_deltas.size(), input_deltas.size());
    require_shape(output_delta, ports.output_deltas.front(), "the output's delta");
    for (size_t i = 0; i < input_deltas.size(); ++i)
        if (!input_deltas[i].empty()) require_shape(input_deltas[i], ports.input_deltas[i], "an input's delta");

    supply(ports.output_deltas.front(), output_delta, forward_alpha_);
    std::vector<bool> lent(input_deltas.size());
    for (size_t i = 0; i < input_deltas.size(); ++i)
        lent[i] = lend(ports.input_deltas[i], is_plain(blend) ? input_deltas[i] : TensorView());
    plan_->run(Phase::Backward, Phase::Backward);
    for (size_t i = 0; i < input_deltas.size(); ++i)
        if (!input_deltas[i].empty() && !lent[i]) transfer(*ports.input_deltas[i], input_deltas[i], blend);
}

NamedTensors Function::get_gradients() const {
    if (!backward_) fail("there are no gradients before a backward pass");
    return backward_->get_gradients();
}

}  // namespace lamina
