#include <lamina/framework/core/fail.h>
#include <lamina/serialization/preprocessing.h>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

namespace lamina {
namespace {

bool holds_whole_numbers(const TensorView& tensor) {
    if (!is_floating(tensor.type)) return true;
    constexpr Index chunk = 65'536;  // Converting all at once could triple the memory that the data take.
    const TensorView flat = tensor.reshaped({tensor.size()});
    for (Index first = 0; first < flat.size(); first += chunk) {
        const auto values = flat.slice(first, std::min(chunk, flat.size() - first)).to_vector<double>();
        if (!std::ranges::all_of(values, [](double value) { return value == std::trunc(value); })) return false;
    }
    return true;
}

void list_fields(Fields fields, Preprocessing::Input& input) {
    fields.optional("byte_scale", input.byte_scale, non_negative);
    fields.finish();
}

const Json& entry_for(const std::string& name, const Json& entries, const Graph& graph) {
    // Weights may move to a description that calls its one input something else.
    if (entries.size() == 1 && graph.inputs().size() == 1) return entries.front();
    if (!entries.contains(name))
        fail("there is none for the input '{}'; name the inputs as they were in training", name);
    return entries[name];
}

}  // namespace

Preprocessing Preprocessing::fit(const Dataset& training) {
    Preprocessing fitted;
    for (const Dataset::Input& input : training.inputs) {
        fitted.inputs.emplace_back();
        if (input.scale == 1 && holds_whole_numbers(input.values)) fitted.inputs.back().byte_scale = 1;
    }
    return fitted;
}

Preprocessing Preprocessing::from_JSON(const Json& json, const Graph& graph) {
    Fields fields = Fields::reading(json);
    const Json* const entries = fields.child("inputs");
    fields.finish();
    if (entries == nullptr || !entries->is_object()) fail("'inputs' must be an object");

    Preprocessing preprocessing;
    for (const Graph::Input& input : graph.inputs())
        list_fields(Fields::reading(entry_for(input.name, *entries, graph), "inputs." + input.name),
                    preprocessing.inputs.emplace_back());
    return preprocessing;
}

Json Preprocessing::to_JSON(const Graph& graph) const {
    Json entries = Json::object();
    for (size_t position = 0; position < graph.inputs().size(); ++position) {
        Input input = inputs.at(position);
        list_fields(Fields::writing(entries[graph.inputs()[position].name] = Json::object()), input);
    }
    return {{"inputs", entries}};
}

}  // namespace lamina
