#include <lamina/framework/workspace/forward_propagation.h>
#include <lamina/framework/workspace/sequence_cache.h>
#include <lamina/operators/recurrent/cell_map.h>
#include <lamina/operators/recurrent/host_recurrence.h>
#include <lamina/operators/recurrent/sequence_lengths.h>

#include <array>

namespace lamina {
namespace {

struct Uncomputed {
    using Value = float;
};

template <template <class> class Cell>
constexpr RecurrentOp::Counts counts_of{Cell<Uncomputed>::gates, Cell<Uncomputed>::slope_count,
                                        Cell<Uncomputed>::has_one_delta};

/// The operator's tensors in the plan that is running.
class Linked {
public:
    Linked(const RecurrentOp& op, const ForwardPropagation& forward, size_t layer) : op_(op) {
        for (size_t i = 0; i < op.input_slots.size(); ++i) inputs_.at(i) = &op.get_input(forward, layer, i);
        for (size_t i = 0; i < outputs_.size(); ++i) outputs_.at(i) = &op.get_output(forward, layer, i);
    }

    [[nodiscard]] HostRecurrence passes() const { return {op_, inputs_, outputs_}; }

private:
    const RecurrentOp& op_;
    std::array<TensorRef, 2> inputs_{};
    std::array<TensorRef, RecurrentOp::working_values + 1> outputs_{};
};

}  // namespace

RecurrentOp::Counts RecurrentOp::counts() const {
    constexpr std::array all{counts_of<TanhCell>, counts_of<ReluCell>, counts_of<LstmCell>, counts_of<GruCell>};
    return all.at(static_cast<size_t>(settings_.cell));
}

std::optional<size_t> RecurrentOp::position_of(Index direction, Parameter which) const {
    const size_t count = settings_.bias ? 4 : 2;
    const auto position = static_cast<size_t>(which);
    return position < count ? std::optional(static_cast<size_t>(direction) * count + position) : std::nullopt;
}

TensorRef RecurrentOp::parameter_of(Index direction, Parameter which) const {
    const std::optional<size_t> position = position_of(direction, which);
    return position ? &parameter(*position) : nullptr;
}

TensorRef RecurrentOp::gradient_of(Index direction, Parameter which) const {
    const std::optional<size_t> position = position_of(direction, which);
    return position ? &gradient(*position) : nullptr;
}

std::optional<IntegerRange> RecurrentOp::integers(size_t input) const { return length_range(*this, input); }

std::vector<TensorSpec> RecurrentOp::output_specs() const {
    const Index width = directions() * units();
    return {{.shape = settings_.return_sequences ? Shape{steps(), width} : Shape{width}},
            {.name = "slopes", .shape = {steps(), std::max(counts().slopes, counts().deltas()) * width}},
            {.name = "states", .shape = {steps(), width}},
            {.name = "working", .shape = {1, (counts().gates + 2 + counts().deltas()) * units()}}};
}

std::vector<TensorSpec> RecurrentOp::parameter_specs() const {
    const Index width = counts().gates * units();
    std::vector<TensorSpec> specs;
    for (Index direction = 0; direction < directions(); ++direction) {
        const auto add = [&](std::string_view name, const Shape& shape, Element type) {
            specs.push_back({fmt::format("{}_l{}{}", name, settings_.level, direction > 0 ? "_reverse" : ""), shape,
                             type, Initializer::for_fan_in(units())});
        };
        add("weight_ih", {width, input_shape().back()}, Element::Compute);
        add("weight_hh", {width, units()}, Element::Compute);
        if (!settings_.bias) continue;
        add("bias_ih", {width}, Element::Wide);
        add("bias_hh", {width}, Element::Wide);
    }
    return specs;
}

std::string_view RecurrentOp::causal_setting() const {
    return settings_.bidirectional ? R"("bidirectional": false)" : "";
}

// The state and what the cell carries. The GPU's kernels can only start from zeros.
std::optional<Index> RecurrentOp::cached_width() const {
    const bool goes_on = settings_.return_sequences && !settings_.bidirectional && input_shapes().size() == 1;
    return goes_on && parameter(0).device == Device::Cpu ? std::optional(2 * units()) : std::nullopt;
}

void RecurrentOp::forward_propagate(ForwardPropagation& forward, size_t layer, bool is_training) const {
    const Linked linked(*this, forward, layer);
    HostRecurrence passes = linked.passes();
    if (forward.cache()) passes.cache = &forward.cache()->of(*this);
    passes.first_position = first_position(forward);
    passes.forward(is_training);
}

void RecurrentOp::back_propagate(ForwardPropagation& forward, BackPropagation& backward, size_t layer) const {
    const TensorView& input_delta = get_input_delta(backward, layer);
    Linked(*this, forward, layer)
        .passes()
        .backward(get_output_delta(backward, layer), input_delta.empty() ? nullptr : &input_delta);
}

void RecurrentOp::fields(Fields& fields) {
    fields.choice("cell", settings_.cell, {"tanh", "relu", "lstm", "gru"});
    fields.required("units", settings_.units, positive_count);
    fields.optional("bias", settings_.bias);
    fields.optional("bidirectional", settings_.bidirectional);
    fields.optional("return_sequences", settings_.return_sequences);
    fields.optional("level", settings_.level, non_negative);
}

void RecurrentOp::configure() { check_sequence_inputs(input_shapes()); }

}  // namespace lamina
