#include <lamina/framework/core/fail.h>
#include <lamina/serialization/preprocessing.h>

#include <nlohmann/json.hpp>

namespace lamina {
namespace {

void list_fields(Fields fields, Preprocessing::Input& input) {
    fields.optional("byte_scale", input.byte_scale, non_negative);
    fields.finish();
}

const Json& entry_for(const std::string& name, const Json& entries, const Names& input_names) {
    // Weights may move to a description that calls its one input something else.
    if (entries.size() == 1 && input_names.size() == 1) return entries.front();
    if (!entries.contains(name))
        fail("there is none for the input '{}'; name the inputs as they were in training", name);
    return entries[name];
}

}  // namespace

Preprocessing Preprocessing::from_JSON(const Json& json, const Names& input_names) {
    Fields fields = Fields::reading(json);
    const Json* const entries = fields.child("inputs");
    const Json* const table = fields.child("table");
    const Json* const images = fields.child("images");
    const Json* const text = fields.child("text");
    fields.finish();
    if (entries == nullptr || !entries->is_object()) fail("'inputs' must be an object");

    Preprocessing preprocessing;
    for (const std::string& name : input_names)
        list_fields(Fields::reading(entry_for(name, *entries, input_names), "inputs." + name),
                    preprocessing.inputs.emplace_back());
    if (table) preprocessing.table = TableEncoding::from_JSON(*table);
    if (images) preprocessing.images.emplace().read(*images, "images");
    if (text) preprocessing.text = TextEncoding::from_JSON(*text);
    return preprocessing;
}

Json Preprocessing::to_JSON(const Graph& graph) const {
    Json entries = Json::object();
    for (size_t position = 0; position < graph.inputs().size(); ++position) {
        Input input = inputs.at(position);
        list_fields(Fields::writing(entries[graph.inputs()[position].name] = Json::object()), input);
    }
    Json json{{"inputs", entries}};
    if (table) json["table"] = table->to_JSON();
    if (images) json["images"] = images->to_JSON();
    if (text) json["text"] = text->to_JSON();
    return json;
}

}  // namespace lamina
