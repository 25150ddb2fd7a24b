#include <lamina/framework/core/fail.h>
#include <lamina/framework/core/registry.h>
#include <lamina/framework/device/gather.h>
#include <lamina/framework/kernel/chains.h>
#include <lamina/framework/kernel/counters.h>
#include <lamina/framework/objective/criterion.h>
#include <lamina/framework/objective/gradient_sums.h>
#include <lamina/framework/objective/loss_scaler.h>
#include <lamina/framework/objective/tied_gradients.h>
#include <lamina/framework/objective/update_steps.h>
#include <lamina/framework/workspace/back_propagation.h>
#include <lamina/framework/workspace/feed.h>
#include <lamina/framework/workspace/operator_kernel.h>
#include <lamina/framework/workspace/planner.h>
#include <lamina/framework/workspace/sequence_cache.h>
#include <lamina/framework/workspace/slices.h>

#include <algorithm>
#include <utility>

namespace lamina {
namespace {

LossSteps::Uses uses_of_loss(const PlanRequest& request) {
    const BackPropagation* backward = request.backward;
    if (!backward) return {};
    return {.optimizer = backward->optimizer(),
            .scaler = backward->scaler(),
            .is_by_sample = backward->is_by_sample(),
            .runs_whole_steps = request.feed != nullptr};
}

}  // namespace

Planner::Planner(Plan& plan)
    : plan_(plan),
      request_(plan.request_),
      network_(plan.forward_.network()),
      builder_(plan.schedule_, plan.forward_.context(), plan.forward_.counters(), request_.backward != nullptr,
               request_.portion),
      loss_steps_(builder_, uses_of_loss(request_)) {}

void Planner::build() {
    flatten();
    if (!find_whole_step_kernel())
        plan_.whole_steps_ = train_in_slices(plan_.forward_, request_, nodes_, plan_.ports_.outputs);
    if (plan_.runs_whole_steps()) return;
    choose_kernels();
    plan_gather();
    plan_forward();
    plan_metrics();
    if (!request_.backward) return;
    plan_backward();
    plan_update();
}

void Planner::flatten() {
    const Graph& graph = network_.graph();
    for (const Graph::Input& input : graph.inputs()) {
        const bool is_real = !network_.integers(inputs_.size());
        inputs_.push_back(
            builder_.tensor(shape_of(input.shape, request_.batch_size), is_real ? Element::Compute : Element::Int32));
        if (is_real && request_.backward && request_.backward->wants_input_deltas())
            builder_.require_delta(inputs_.back());
    }

    for (size_t i = 0; i < graph.layers().size(); ++i) {
        std::vector<TensorRef> inputs;
        for (const std::string& source : graph.layers()[i].from) inputs.push_back(tensor_named(source));
        flatten_layer(network_.layers()[i], std::move(inputs));
    }

    Plan::Ports& ports = plan_.ports_;
    for (const std::string& name : graph.outputs()) {
        const TensorRef output = ports.outputs.emplace_back(tensor_named(name));
        plan_.schedule_.pin(output);
        if ((request_.feed || request_.loss) && output->shape[0] != request_.batch_size)
            fail("layer '{}': gives {} samples for {}, but a data set or a loss needs one for each", name,
                 output->shape[0], request_.batch_size);
    }

    if (!request_.loss) return;
    for (const Loss& loss : request_.loss->losses()) {
        const TensorRef targets = builder_.tensor(loss.target_shape().batched(request_.batch_size), loss.target_type());
        plan_.schedule_.pin(ports.targets.emplace_back(targets));
        flatten_layer(loss.layer(), {ports.outputs[loss.output()], targets});
        loss_steps_.give_known_delta(loss, nodes_.back());
        if (!request_.feed) plan_.schedule_.pin(ports.loss_terms.emplace_back(nodes_.back().output()));
    }
}

TensorRef Planner::tensor_named(const std::string& name) const {
    const auto [value, output] = network_.graph().source(name);
    if (value < inputs_.size()) return inputs_[value];
    const size_t layer = value - inputs_.size();
    return plan_.slots_[layer][layers_[layer]->output(output).slot];
}

void Planner::flatten_layer(const Layer& layer, std::vector<TensorRef> inputs) {
    std::vector<TensorRef>& slots = plan_.slots_.emplace_back(std::move(inputs));
    slots.resize(layer.slot_count());
    plan_.delta_slots_.emplace_back(layer.delta_slot_count());

    for (const auto& op : layer.operators()) {
        Node node{.op = op.get(), .layer = layers_.size()};
        if (request_.new_positions > 0) {
            node.position = &plan_.forward_.cache()->position();
            node.cache = &plan_.forward_.cache()->of(*op);
        }
        bool learns = request_.backward && !op->is_frozen() && !op->parameter_specs().empty();
        for (const size_t slot : op->input_slots) {
            node.inputs.push_back(slots[slot]);
            builder_.note_read(slots[slot]);
            learns = learns || builder_.needs_delta(slots[slot]);
        }
        within("layer '" + layer.name() + "'", [&] { add_outputs(node); });
        for (size_t i = 0; i < node.outputs.size(); ++i) slots[op->output_slots[i]] = node.outputs[i];
        if (learns) builder_.require_delta(node.output());
        nodes_.push_back(std::move(node));
    }
    layers_.push_back(&layer);
}

void Planner::add_outputs(Node& node) {
    const Index samples = node.input()->shape[0];
    for (const TensorRef input : node.inputs)
        if (input->shape[0] != samples) fail("its inputs have {} and {} samples", samples, input->shape[0]);
    for (const TensorSpec& spec : node.op->output_specs())
        node.outputs.push_back(builder_.tensor(
            spec.per_sample ? shape_of(spec.shape, node.op->output_samples(samples)) : spec.shape, spec.type));
}

Shape Planner::shape_of(const Shape& sample, Index samples) const {
    return (request_.new_positions > 0 ? sample.without_first().batched(request_.new_positions) : sample)
        .batched(samples);
}

bool Planner::find_whole_step_kernel() {
    const bool is_fed_training = request_.feed && request_.feed->is_plain() && request_.backward && request_.loss;
    if (!is_fed_training || loss_nodes().size() != 1 || network_.execution().kernels != Kernels::Auto) return false;
    if (request_.portion.whole > 0) return false;

    const Loss& loss = request_.loss->losses().front();
    const auto has_ties = [](const Layer* layer) { return !layer->ties().empty(); };
    if (loss.ignores_padding() || std::ranges::any_of(layers_, has_ties)) return false;

    const Node& node = nodes_.back();
    WholeStepJob job{request_, builder_, inputs_, nodes_, {}, slope_of(loss, node, {}), hits_of(loss, node)};
    for (const Layer* layer : layers_) job.layer_names.push_back(layer->name());
    const auto& registry = Registry<WholeStepKernel>::instance();
    for (const std::string& name : registry.names())
        if (!plan_.whole_steps_) plan_.whole_steps_ = registry.find(name)->make(job);
    return plan_.runs_whole_steps();
}

std::unique_ptr<Kernel> Planner::kernel_for(const std::vector<Node>& chain) {
    if (std::unique_ptr<Kernel> kernel = choose_kernel(chain, builder_)) return kernel;

    const Node& node = chain.front();
    const Execution& execution = network_.execution();
    if (execution.device != Device::Cpu)
        fail("the {} operator has no {} kernel for an input shaped {} in {}; register one, or use the CPU",
             node.op->type(), to_string(execution.device), to_string(node.input()->shape),
             to_string(execution.precision));
    return std::make_unique<OperatorKernel>(Match{{node}, builder_}, plan_.forward_, request_.backward,
                                            plan_.delta_slots_[node.layer]);
}

void Planner::choose_kernels() {
    // Where whole steps run at once, scores and the loss that classifies by them can share a kernel.
    const auto can_fuse = [&](TensorRef value, const Node& reader) {
        const size_t layers = network_.layers().size();
        if (reader.layer >= layers) return request_.feed && request_.loss->losses()[reader.layer - layers].classifies();
        return std::ranges::count(plan_.ports_.outputs, value) == 0;
    };
    plan_.kernels_ = cover_with_kernels(nodes_, can_fuse, [&](const std::vector<Node>& chain) {
        return within("layer '" + layers_[chain.front().layer]->name() + "'", [&] { return kernel_for(chain); });
    });
}

void Planner::plan_kernel(Kernel& kernel, Phase phase) {
    std::vector<std::string> names;
    for (const Node& node : kernel.nodes())
        if (const std::string& name = layers_[node.layer]->name(); names.empty() || names.back() != name)
            names.push_back(name);
    builder_.enter(phase, names);
    within("layer '" + names.front() + "'",
           [&] { phase == Phase::Backward ? kernel.plan_backward(builder_) : kernel.plan_forward(builder_); });
}

void Planner::plan_gather() {
    builder_.enter(Phase::Gather);
    if (request_.feed) {
        Gather gather = request_.feed->gather(inputs_, plan_.ports_.targets);
        if (request_.slice) gather.position = request_.slice->position;
        Step step = builder_.context().make_step(gather);
        step.kernel = "gather";
        for (const Gather::Column& column : gather.columns) step.writes.push_back(column.batch);
        builder_.add(std::move(step));
        return;
    }

    // Callers supply the wide type, and the device rounds it if the precision is narrower.
    const Element supplied = request_.on_callers_tensors ? Element::Compute : Element::Wide;
    for (const TensorRef input : inputs_) {
        const TensorRef port = plan_.ports_.inputs.emplace_back(
            builder_.tensor(input->shape, is_floating(input->type) ? supplied : Element::Int32));
        plan_.schedule_.pin(port);
        Sweep rounding = Sweep::over(*input);
        if (port->type == input->type)
            builder_.share(input, port);
        else
            rounding.store(input, Symbol::element(port));
        builder_.add("round input", rounding);
    }
}

void Planner::plan_forward() {
    builder_.enter(Phase::Forward);
    Sweep reseeding;
    if (request_.backward && std::ranges::any_of(nodes_, [](const Node& node) { return node.op->is_random(); }))
        reseeding.increment(&builder_.counters().draws, 1);
    builder_.add("advance random counter", reseeding);

    for (const auto& kernel : plan_.kernels_)
        plan_kernel(*kernel, kernel->nodes().back().layer < network_.layers().size() ? Phase::Forward : Phase::Loss);
}

void Planner::plan_metrics() {
    builder_.enter(Phase::Loss);
    Sweep sweep;
    if (request_.feed && !request_.slice) sweep.increment(&request_.feed->position(), request_.batch_size);
    if (!request_.loss) {
        builder_.add("advance batch", sweep);
        return;
    }
    // The first loss's sweep also does the counting.
    if (!request_.portion.is_idle()) sweep.increment(&builder_.counters().samples, request_.batch_size);
    for (size_t i = 0; i < loss_nodes().size(); ++i)
        loss_steps_.add_reduction(request_.loss->losses()[i], loss_nodes()[i], std::exchange(sweep, {}));
}

// A delta that will be scaled arrives in the wide type, since rounding it first would lose what scaling is to save.
void Planner::plan_callers_delta(TensorRef tensor, double weight) {
    const bool is_as_given = weight == 1 && !request_.backward->scaler();
    const TensorRef port = is_as_given ? builder_.tensor_like(tensor) : builder_.tensor(tensor->shape, Element::Wide);
    plan_.schedule_.pin(plan_.ports_.output_deltas.emplace_back(port));
    if (is_as_given) {
        builder_.pass_delta(tensor, port);
    } else if (const TensorRef delta = builder_.new_delta(tensor)) {
        Sweep sweep = Sweep::over(*delta);
        sweep.store(delta, Symbol::element(port) * loss_steps_.scaled(weight));
        builder_.add("scale delta", sweep);
    }
}

void Planner::plan_backward() {
    Plan::Ports& ports = plan_.ports_;
    builder_.enter(Phase::Backward);
    if (!request_.loss)
        for (const TensorRef output : ports.outputs) plan_callers_delta(output, 1);
    else if (request_.backward->is_by_sample())
        for (size_t i = 0; i < loss_nodes().size(); ++i)
            plan_callers_delta(loss_nodes()[i].output(), request_.loss->losses()[i].weight());

    GradientSums sums(builder_, plan_.schedule_, network_, request_.backward->gradients());
    for (size_t i = plan_.kernels_.size(); i-- > 0;) {
        Kernel& kernel = *plan_.kernels_[i];
        sums.add_after(kernel.nodes().back().layer);
        if (builder_.has_delta(kernel.nodes().back().output())) plan_kernel(kernel, Phase::Backward);
    }

    builder_.enter(Phase::Backward);
    add_tied_gradients(builder_, network_, plan_.kernels_);
    sums.add_rest();
    builder_.enter(Phase::Backward);
    if (const LossScaler* scaler = request_.backward->scaler())
        for (const Sweep& check : scaler->checks()) builder_.add("check gradients", check);
    if (request_.backward->wants_input_deltas())
        for (const TensorRef input : inputs_) plan_input_delta(input);
}

// Integers have none, and the caller finds zeros.
void Planner::plan_input_delta(TensorRef input) {
    const TensorRef real = is_floating(input->type) ? input : builder_.tensor(input->shape, Element::Compute);
    plan_.schedule_.pin(plan_.ports_.input_deltas.emplace_back(builder_.delta(real)));
}

void Planner::plan_update() {
    if (const Optimizer* optimizer = request_.backward->optimizer())
        lamina::plan_update(builder_, plan_.schedule_, *optimizer, network_);
}

}  // namespace lamina
