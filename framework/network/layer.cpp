#include <lamina/framework/core/fail.h>
#include <lamina/framework/network/layer.h>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <numeric>

namespace lamina {
namespace {

std::vector<size_t> consecutive(size_t first, size_t count) {
    std::vector<size_t> slots(count);
    std::iota(slots.begin(), slots.end(), first);
    return slots;
}

void require_indexable(const std::vector<TensorSpec>& specs) {
    for (const TensorSpec& spec : specs)
        if (spec.shape.size() > max_elements)
            fail("needs a tensor shaped {}, over the limit of {} elements", to_string(spec.shape), max_elements);
}

struct Parameter {
    const Operator* op;
    size_t position;
    TensorSpec spec;
};

std::vector<Parameter> parameters_of(const Layer& layer) {
    std::vector<Parameter> parameters;
    for (const auto& op : layer.operators())
        for (size_t position = 0; const TensorSpec& spec : op->parameter_specs())
            parameters.push_back({op.get(), position++, spec});
    return parameters;
}

}  // namespace

void LayerDefinition::placement_fields(Fields& fields) {
    fields.optional("activation", activation);
    fields.optional("name", name);
    fields.optional("from", from);
    fields.optional("frozen", frozen);
    fields.optional("tied_to", tied_to);
}

LayerDefinition LayerDefinition::from_JSON(const Json& json, const std::string& path) {
    Fields fields = Fields::reading(json, path);
    LayerDefinition layer(Definition<Layer>::read(fields));
    layer.placement_fields(fields);
    fields.finish();
    return layer;
}

Json LayerDefinition::to_JSON() const {
    Json json = settings.to_JSON();
    Fields fields = Fields::writing(json);
    LayerDefinition layer = *this;
    layer.placement_fields(fields);
    if (!frozen) json.erase("frozen");
    return json;
}

Layer::Layer(std::string name, std::vector<Shape> input_shapes)
    : name_(std::move(name)), input_shapes_(std::move(input_shapes)), slot_shapes_(input_shapes_) {}

Layer::Layer(const LayerDefinition& definition, std::vector<Shape> input_shapes)
    : Layer(definition.name.empty() ? definition.settings.type() : definition.name, std::move(input_shapes)) {
    definition_ = definition;
    within("layer '" + name_ + "'", [&] {
        if (input_shapes_.empty()) fail("has no input");
        definition.settings.build(*this);
        if (!definition.activation.empty()) host_activation(definition.activation);
        if (operators_.empty()) fail("hosts no operator");
    });
}

void Layer::host(std::unique_ptr<Operator> op) {
    host_on(operators_.empty() ? consecutive(0, input_shapes_.size()) : std::vector{last_slot()}, std::move(op));
}

void Layer::host_on(std::vector<size_t> slots, std::unique_ptr<Operator> op) {
    if (definition_ && definition_->frozen) op->freeze();
    std::vector<Shape> shapes(slots.size());
    std::ranges::transform(slots, shapes.begin(), [&](size_t slot) { return slot_shapes_.at(slot); });
    op->set_input_shapes(std::move(shapes));
    const std::vector<TensorSpec> outputs = op->output_specs();
    require_indexable(outputs);
    require_indexable(op->parameter_specs());

    // The result takes the highest of the operator's slots, so that the layer's output is its last slot.
    op->input_slots = std::move(slots);
    op->output_slots = consecutive(slot_count(), outputs.size());
    std::ranges::rotate(op->output_slots, op->output_slots.end() - 1);
    slot_shapes_.resize(slot_count() + outputs.size());
    for (size_t i = 0; i < outputs.size(); ++i) slot_shapes_[op->output_slots[i]] = outputs[i].shape;

    operators_.push_back(std::move(op));
    wire_delta_slots();
}

// A result with one reader has one delta slot, which that reader writes. Each other term of a delta has its own.
void Layer::wire_delta_slots() {
    std::vector<Index> readers(slot_count());
    for (const auto& op : operators_)
        for (const size_t slot : op->input_slots) ++readers[slot];

    std::vector<std::optional<size_t>> shared(slot_count());
    size_t own = delta_slot_count_ = operators_.size();
    for (const auto& op : operators_) {
        op->input_delta_slots.clear();
        for (const size_t slot : op->input_slots) {
            op->input_delta_slots.push_back(shared[slot].value_or(delta_slot_count_));
            if (!shared[slot]) ++delta_slot_count_;
        }
        op->output_delta_slots = {--own};
        if (readers[op->output_slots.front()] == 1) shared[op->output_slots.front()] = own;
    }
}

void Layer::tie_to(const Layer& earlier) {
    if (!earlier.ties_.empty()) fail("'{}' is tied itself; name the layer that owns the parameters", earlier.name_);
    for (const Parameter& own : parameters_of(*this))
        for (const Parameter& other : parameters_of(earlier)) {
            if (own.spec.name != other.spec.name) continue;
            if (own.spec.shape != other.spec.shape || own.spec.type != other.spec.type ||
                own.spec.saved_axes != other.spec.saved_axes)
                fail("its {}, shaped {}, cannot stand for that of '{}', shaped {}", own.spec.name,
                     to_string(own.spec.shape), earlier.name_, to_string(other.spec.shape));
            if (std::ranges::any_of(ties_,
                                    [&](const Tie& tie) { return tie.op == own.op && tie.position == own.position; }))
                fail("'{}' keeps its {} in several parts, which cannot be tied", earlier.name_, own.spec.name);
            if (own.op->is_frozen() != other.op->is_frozen())
                fail("is tied to '{}', so freeze both or neither", earlier.name_);
            ties_.push_back({own.op, own.position, other.op, other.position});
        }
    if (ties_.empty()) fail("has no parameter with the name of one in '{}'", earlier.name_);
}

void Layer::host_activation(const std::string& name) {
    host(Registry<ActivationFactory>::instance().at(name, "activation").make());
}

Layer Layer::from_JSON(const Json& json, std::vector<Shape> input_shapes) {
    return {LayerDefinition::from_JSON(json), std::move(input_shapes)};
}

Json Layer::to_JSON() const {
    if (!definition_) fail("layer '{}' was assembled by hand, so it has no JSON form", name_);
    return definition_->to_JSON();
}

std::string Layer::type() const { return definition_ ? definition_->settings.type() : name_; }

Shape Layer::output_shape() const {
    return operators_.empty() ? input_shapes_.at(0) : operators_.back()->output_shape();
}

Layer::Output Layer::output(std::string_view name) const {
    if (name.empty()) return {operators_.back()->output_specs().front(), last_slot(), operators_.back().get()};

    std::vector<std::string> known;
    for (const auto& op : operators_) {
        const std::vector<TensorSpec> specs = op->output_specs();
        for (size_t i = 1; i < specs.size(); ++i)
            if (specs[i].per_sample && known.emplace_back(specs[i].name) == name)
                return {specs[i], op->output_slots[i], op.get()};
    }
    fail("layer '{}': {}", name_, unknown_name_message("output", name, known));
}

Index Layer::parameter_count() const {
    Index count = 0;
    for (const Parameter& parameter : parameters_of(*this)) count += parameter.spec.shape.size();
    for (const Tie& tie : ties_) count -= tie.op->parameter_specs()[tie.position].shape.size();
    return count;
}

}  // namespace lamina
