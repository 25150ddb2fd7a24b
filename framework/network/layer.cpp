#include <lamina/framework/core/fail.h>
#include <lamina/framework/network/layer.h>

#include <nlohmann/json.hpp>

#include <numeric>

namespace lamina {
namespace {

void placement_fields(Fields& fields, LayerDefinition& layer) {
    fields.optional("activation", layer.activation);
    fields.optional("name", layer.name);
    fields.optional("from", layer.from);
    fields.optional("frozen", layer.frozen);
}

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

}  // namespace

LayerDefinition LayerDefinition::from_JSON(const Json& json, const std::string& path) {
    Fields fields = Fields::reading(json, path);
    LayerDefinition layer(Definition<Layer>::read(fields));
    placement_fields(fields, layer);
    fields.finish();
    return layer;
}

Json LayerDefinition::to_JSON() const {
    Json json = settings.to_JSON();
    Fields fields = Fields::writing(json);
    LayerDefinition layer = *this;
    placement_fields(fields, layer);
    if (!frozen) json.erase("frozen");
    return json;
}

Layer::Layer(std::string name, std::vector<Shape> input_shapes)
    : name_(std::move(name)), input_shapes_(std::move(input_shapes)), slot_count_(input_shapes_.size()) {}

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
    const bool is_first = operators_.empty();
    if (definition_ && definition_->frozen) op->freeze();
    op->set_input_shapes(is_first ? input_shapes_ : std::vector{output_shape()});
    require_indexable(op->output_specs());
    require_indexable(op->parameter_specs());

    // The result takes the highest of the operator's slots, so that the layer's output is its last slot.
    const size_t saved = op->output_specs().size() - 1;
    op->input_slots = is_first ? consecutive(0, input_shapes_.size()) : consecutive(slot_count_ - 1, 1);
    op->output_slots = consecutive(slot_count_, saved);
    op->output_slots.insert(op->output_slots.begin(), slot_count_ + saved);
    slot_count_ += saved + 1;

    operators_.push_back(std::move(op));
    wire_delta_slots();
}

void Layer::wire_delta_slots() {
    size_t slot = operators_.size();
    for (const auto& op : operators_) {
        op->input_delta_slots = consecutive(slot, op->input_slots.size());
        op->output_delta_slots = {--slot};
    }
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
    if (name.empty()) return {operators_.back()->output_specs().front(), slot_count_ - 1, operators_.back().get()};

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
    for (const auto& op : operators_)
        for (const TensorSpec& spec : op->parameter_specs()) count += spec.shape.size();
    return count;
}

}  // namespace lamina
