#include <lamina/framework/network/blocks.h>
#include <lamina/framework/training/trainer.h>
#include <lamina/operators/layers/basic.h>
#include <lamina/serialization/images/image_settings.h>
#include <lamina/serialization/json_text.h>
#include <lamina/serialization/schema.h>
#include <lamina/serialization/table/table_options.h>
#include <lamina/serialization/text/text_source.h>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

namespace lamina {
namespace {

Json reference(const std::string& name) { return {{"$ref", "#/definitions/" + name}}; }
Json any_of(const std::vector<Json>& choices) { return {{"anyOf", choices}}; }
Json one_of_names(const std::vector<std::string>& names) { return {{"enum", names}}; }

template <class Settings>
Json schema_of(Settings settings, void (Settings::*list)(Fields&) = &Settings::fields) {
    Json schema;
    Fields fields = Fields::describing(schema);
    (settings.*list)(fields);
    return schema;
}

/// Lets a key take `other` values too. Its default stays outermost, where editors look for it.
void also_allow(Json& key, const Json& other) {
    Json own = key.contains("anyOf") ? key["anyOf"] : Json::array({key});
    Json wider{{"anyOf", std::move(own)}};
    wider["anyOf"].front().erase("default");
    wider["anyOf"].push_back(other);
    if (key.contains("default")) wider["default"] = key["default"];
    key = std::move(wider);
}

/// The part that no list of fields gives.
constexpr const char* outline = R"({
  "$schema": "http://json-schema.org/draft-07/schema#",
  "title": "A Lamina description",
  "type": "object",
  "required": ["inputs", "layers"],
  "additionalProperties": false,
  "properties": {
    "$schema": {"type": "string"},
    "version": {"description": "The format of the description", "type": "integer", "minimum": 1},
    "inputs": {"description": "A name and a shape for each input: channels last, without the batch",
               "type": "object", "minProperties": 1,
               "additionalProperties": {"anyOf": [
                 {"type": "array", "items": {"type": "integer", "minimum": 1}, "minItems": 1}, {"const": "auto"}]}},
    "blocks": {"description": "Lists of layers that are used like types of layer",
               "type": "object", "additionalProperties": {"$ref": "#/definitions/block"}},
    "layers": {"$ref": "#/definitions/layers"},
    "outputs": {"$ref": "#/definitions/names"},
    "classes": {"description": "A name for each score of the output",
                "type": "array", "items": {"type": "string", "minLength": 1}, "uniqueItems": true},
    "data": {"$ref": "#/definitions/data"},
    "training": {"$ref": "#/definitions/training"}
  },
  "if": {"required": ["blocks"]},
  "else": {"properties": {"layers": {"items": {"properties": {"type": {"$ref": "#/definitions/layer_type"}}}}}},
  "definitions": {
    "names": {"type": ["string", "array"], "items": {"type": "string"}, "minItems": 1},
    "argument": {"description": "Within a block, a parameter's value, or a list that holds one",
                 "anyOf": [{"type": "string", "pattern": "^\\$"},
                           {"type": "array", "contains": {"$ref": "#/definitions/argument"}}]},
    "block": {"type": "object", "required": ["layers"], "additionalProperties": false, "properties": {
      "parameters": {"description": "Each one's default, or null if it is required", "type": "object"},
      "inputs": {"$ref": "#/definitions/names"},
      "layers": {"$ref": "#/definitions/layers"}}},
    "layers": {"description": "Each reads the one before it, unless its 'from' names others",
               "type": "array", "items": {"$ref": "#/definitions/layer"}, "minItems": 1}
  }
})";

class SchemaWriter {
public:
    Json write() && {
        schema_["properties"]["version"]["maximum"] = Graph::format_version;
        define_layers();
        define_losses();
        define_training();
        define("data", any_of({schema_of(TableOptions()), schema_of(ImageSettings()), schema_of(TextSettings())}));
        return std::move(schema_);
    }

private:
    Json define(const std::string& name, Json schema) {
        schema_["definitions"][name] = std::move(schema);
        return reference(name);
    }

    /// Defines `kind` as an object with the keys in `shared`, whose "type" chooses its other keys among `types`.
    Json define_family(const std::string& kind, const Json& shared, const Json& types) {
        std::vector<std::string> keys;
        for (const auto& key : shared.items()) keys.push_back(key.key());
        Json family{{"type", "object"}, {"required", {"type"}}, {"properties", shared}, {"allOf", Json::array()}};
        for (const auto& type : types.items()) {
            Json own = type.value();
            own["patternProperties"][fmt::format("^({})$", fmt::join(keys, "|"))] = true;
            const Json is_chosen{{"required", {"type"}}, {"properties", {{"type", {{"const", type.key()}}}}}};
            family["allOf"].push_back({{"if", is_chosen}, {"then", define(kind + '.' + type.key(), std::move(own))}});
        }
        return define(kind, std::move(family));
    }

    template <class Product>
    static Json registered_schemas() {
        Json types = Json::object();
        for (const std::string& type : Definition<Product>::registered_types())
            types[type] = Definition<Product>::schema_of(type);
        return types;
    }

    void define_layers() {
        const Json activation = define("activation", one_of_names(Registry<ActivationFactory>::instance().names()));
        const Json type = define("layer_type", one_of_names(Definition<Layer>::registered_types()));

        Json shared = schema_of(LayerDefinition(Dropout()), &LayerDefinition::placement_fields)["properties"];
        shared["activation"] = activation;
        shared["repeat"] = {{"type", "integer"}, {"minimum", 0}, {"maximum", BlockExpander::most_layers}};
        for (Json& key : shared) also_allow(key, reference("argument"));
        shared["type"] = any_of({type, {{"type", "string"}, {"description", "The name of a block"}}});

        Json types = registered_schemas<Layer>();
        types[Activation::type]["properties"]["function"] = activation;
        for (Json& layer : types) {
            Json& keys = layer["properties"];
            for (const char* width : {"units", "filters", "vocabulary"})
                if (keys.contains(width)) also_allow(keys[width], {{"const", "auto"}});
            for (Json& key : keys) also_allow(key, reference("argument"));
        }
        define_family("layer", shared, types);
    }

    /// A type's name alone, or an object.
    template <class Product>
    Json define_named(const std::string& kind, Json shared = Json::object()) {
        shared["type"] = define(kind + "_type", one_of_names(Definition<Product>::registered_types()));
        return any_of({shared["type"], define_family(kind, shared, registered_schemas<Product>())});
    }

    void define_losses() {
        const Json weight{{"type", "number"}, {"minimum", 0}, {"default", 1}};
        const Json loss = define_named<Loss>("loss", {{"weight", weight}});
        Json alone = loss;
        alone["properties"]["weight"] = false;
        // An output may itself be named "type"; its loss is then an object.
        const Json by_output{{"type", "object"},
                             {"minProperties", 1},
                             {"properties", {{"type", reference("loss")}}},
                             {"additionalProperties", loss}};
        define("losses", any_of({alone, by_output}));
    }

    Json define_schedules() {
        const Json names = schema_of(RateSchedule())["properties"]["type"]["enum"];
        Json types = Json::object();
        for (const Json& name : names) {
            RateSchedule schedule;
            schedule.type = static_cast<RateSchedule::Type>(types.size());
            Json own = schema_of(schedule);
            own["properties"].erase("type");
            types[name.get<std::string>()] = std::move(own);
        }
        const Json type{{"enum", names}};
        const Json object = define_family("schedule", {{"type", type}}, types);

        // Without a type, it is the first.
        Json& family = schema_["definitions"]["schedule"];
        family.erase("required");
        family["allOf"].front()["if"].erase("required");
        return any_of({type, object});
    }

    void define_training() {
        Json training = schema_of(TrainingOptions::from_JSON({{"loss", "mse"}}), &TrainingOptions::run_fields);
        Json& keys = training["properties"];
        keys["loss"] = reference("losses");
        keys["optimizer"] = define_named<Update>("optimizer");
        keys["schedule"] = define_schedules();
        keys["regularization"] = schema_of(Regularization());
        keys["clipping"] = schema_of(Clipping());
        keys["loss_scaling"] = schema_of(LossScaling());
        training["required"] = {"loss"};
        define("training", std::move(training));
    }

    Json schema_ = parse_JSON(outline);
};

}  // namespace

std::string description_schema() { return print_for_editing(SchemaWriter().write()); }

}  // namespace lamina
