#include <lamina/framework/core/fail.h>
#include <lamina/framework/core/random.h>
#include <lamina/framework/operator/derived_weights.h>
#include <lamina/framework/operator/operator.h>
#include <lamina/framework/workspace/back_propagation.h>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

namespace lamina {
namespace {

void check_links(const std::vector<TensorView>& views, const std::vector<TensorSpec>& specs) {
    if (!std::ranges::equal(views, specs, {}, &TensorView::shape, &TensorSpec::shape))
        fail("the views to link do not have the shapes that the operator declares");
}

// Drawn in fp32 whatever the precision, so that a seed means the same weights everywhere.
Tensor initial_values(const TensorSpec& spec, std::uint64_t seed) {
    const auto [center, radius] = spec.initializer;
    return Tensor::random(spec.shape, seed, center - radius, center + radius);
}

}  // namespace

void Operator::set_input_shapes(std::vector<Shape> shapes) {
    for (const Shape& shape : shapes)
        if (shape.size() == 0) fail("an input shaped {} is empty", to_string(shape));
    input_shapes_ = std::move(shapes);
    configure();
}

void Operator::require_inputs(size_t count) const {
    if (input_shapes_.size() != count) fail("takes {} input(s), but is given {}", count, input_shapes_.size());
}

std::vector<TensorSpec> Operator::output_specs() const { return {{.shape = input_shape()}}; }

void Operator::link_parameters(std::vector<TensorView> views, std::vector<TensorView> working) {
    check_links(views, parameter_specs());
    if (working.empty()) working = views;
    parameters_ = std::move(views);
    // In place, because plans hold the addresses of these views.
    working_parameters_ = working;
    if (!derived_weights_) return;

    // A network has linked its own memory before, so this is a user's.
    derived_weights_->note_change();
    for (const TensorView& view : working_parameters_) derived_weights_->watch(view);
}

void Operator::link_gradients(const std::vector<TensorView>& views) {
    check_links(views, parameter_specs());
    gradients_ = views;  // In place, as above.
}

void Operator::link_states(std::vector<TensorView> views) {
    check_links(views, state_specs());
    states_ = std::move(views);
}

const TensorView& Operator::parameter(size_t position) {
    const TensorView& view = working_parameters_.at(position);
    if (derived_weights_) derived_weights_->watch(view);
    return view;
}

void Operator::set_parameter(size_t position, const TensorView& values) {
    if (position >= parameters_.size()) fail("the {} operator has no linked parameter {}", type(), position);
    if (derived_weights_) derived_weights_->note_change();
    copy(values, parameters_[position]);
    if (const TensorView& working = working_parameters_[position]; working.data != parameters_[position].data)
        copy(values, working);
}

void Operator::initialize(const std::vector<TensorSpec>& specs, std::uint64_t seed) {
    for (size_t i = 0; i < specs.size(); ++i)
        set_parameter(i, initial_values(specs[i], RandomSequence(seed).branch(i).key()));
    const std::vector<TensorSpec> states = state_specs();
    for (size_t i = 0; i < states.size(); ++i) copy(initial_values(states[i], seed), state(i));
}

void Operator::set_parameters_random(std::uint64_t seed) { initialize(parameter_specs(), seed); }

void Operator::set_parameters_glorot(std::uint64_t seed) {
    std::vector<TensorSpec> specs = parameter_specs();
    for (TensorSpec& spec : specs) {
        if (spec.initializer.radius == 0) continue;
        // Weights are [outputs, taps..., inputs].
        const auto size = static_cast<double>(spec.shape.size());
        const double fans = size / static_cast<double>(spec.shape[0]) + size / static_cast<double>(spec.shape.back());
        spec.initializer.radius = spec.shape.rank() > 1 ? std::sqrt(6 / fans) : 0;
    }
    initialize(specs, seed);
}

Json Operator::to_JSON() const {
    Json json{{"type", type()}};
    Fields writer = Fields::writing(json, std::string(type()));
    std::vector<Shape> shapes = input_shapes_;
    writer.optional("input_shapes", shapes);
    // One list serves both directions; a writer leaves the values as they are.
    const_cast<Operator*>(this)->fields(writer);
    return json;
}

void Operator::from_JSON(const Json& json) {
    Fields reader = Fields::reading(json, std::string(type()));
    std::string stated_type;
    reader.required("type", stated_type);
    if (!stated_type.empty() && stated_type != type()) fail("a {} operator cannot load a {} one", type(), stated_type);
    std::vector<Shape> shapes = input_shapes_;
    reader.optional("input_shapes", shapes, positive_count);
    fields(reader);
    reader.finish();
    if (!shapes.empty()) set_input_shapes(std::move(shapes));
}

Json Operator::state_to_JSON() const {
    Json json = Json::object();
    const std::vector<TensorSpec> specs = state_specs();
    for (size_t i = 0; i < specs.size(); ++i) json[specs[i].name] = state(i).to_vector<double>();
    return json;
}

void Operator::load_state_from_JSON(const Json& json) {
    Fields reader = Fields::reading(json, std::string(type()));
    std::vector<Tensor> values;
    for (const TensorSpec& spec : state_specs()) {
        const Json* list = reader.child(spec.name);
        if (!list || !list->is_array() || std::ssize(*list) != spec.shape.size() ||
            !std::ranges::all_of(*list, &Json::is_number))
            fail("{}: expected a list of {} numbers", reader.path_of(spec.name), spec.shape.size());
        values.push_back(Tensor::from(spec.shape, list->get<std::vector<double>>()));
    }
    reader.finish();
    for (size_t i = 0; i < values.size(); ++i) copy(values[i], state(i));
}

const TensorView& Operator::get_input(const ForwardPropagation& forward, size_t layer, size_t input) const {
    return *forward.slots(layer)[input_slots[input]];
}

std::span<const TensorRef> Operator::get_inputs(const ForwardPropagation& forward, size_t layer) const {
    if (std::ranges::adjacent_find(input_slots, [](size_t a, size_t b) { return b != a + 1; }) != input_slots.end())
        fail("the {} operator is hosted on slots that are not consecutive, so it must use get_input", type());
    return forward.slots(layer).subspan(input_slots.front(), input_slots.size());
}

const TensorView& Operator::get_output(const ForwardPropagation& forward, size_t layer, size_t output) const {
    return *forward.slots(layer)[output_slots[output]];
}

const TensorView& Operator::get_output_delta(const BackPropagation& backward, size_t layer) const {
    return *backward.slots(layer)[output_delta_slots.front()];
}

const TensorView& Operator::get_input_delta(const BackPropagation& backward, size_t layer, size_t input) const {
    static const TensorView unwanted;
    const TensorRef delta = backward.slots(layer)[input_delta_slots[input]];
    return delta ? *delta : unwanted;
}

}  // namespace lamina
