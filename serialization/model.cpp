#include <lamina/framework/core/fail.h>
#include <lamina/serialization/atomic_file.h>
#include <lamina/serialization/blueprint.h>
#include <lamina/serialization/byte_reader.h>
#include <lamina/serialization/json_text.h>
#include <lamina/serialization/model.h>
#include <lamina/serialization/onnx/import.h>
#include <lamina/serialization/safetensors.h>

#include <nlohmann/json.hpp>

namespace lamina {
namespace {

using Metadata = decltype(Safetensors::metadata);

// Every later release must read these keys as they are read now. Each value is JSON text.
constexpr const char* version_key = "lamina.version";
constexpr const char* description_key = "lamina.description";
constexpr const char* preprocessing_key = "lamina.preprocessing";
constexpr const char* classes_key = "lamina.classes";
constexpr std::uint64_t file_version = 1;

constexpr Index max_description_bytes = Index{16} << 20U;

Json read_description(const Path& path) {
    const std::string text = ByteReader::open(path).read_at_most(max_description_bytes + 1);
    if (std::ssize(text) > max_description_bytes)
        fail("a description may take at most {} MiB", max_description_bytes >> 20U);
    if (text.find('\0') != std::string::npos)
        fail(
            "this is neither a trained model nor a JSON description in UTF-8; the name of an ONNX file must end in "
            ".onnx");
    return parse_JSON(text);
}

/// Calls `read` with the JSON under `key`, and returns its result.
template <class Read>
auto read_key(const Metadata& metadata, const char* key, const Read& read) {
    if (!metadata.contains(key)) fail("the metadata lacks '{}'", key);
    return within(key, [&] { return read(parse_JSON(metadata.at(key))); });
}

/// Throws if it is one of a later format, whose other keys may mean something else.
bool is_trained_model(const Metadata& metadata) {
    if (!metadata.contains(version_key)) return false;
    read_key(metadata, version_key, [](const Json& version) {
        if (!version.is_number_unsigned() || version == 0) fail("{} is not a version", version.dump());
        if (version > file_version)
            fail("the file is of format {}, and this release reads up to {}; upgrade Lamina", version.dump(),
                 file_version);
    });
    return true;
}

void adopt_weights(const Path& path, Safetensors file, Blueprint& blueprint) {
    // PyTorch's batch norm counts its batches, for an option that Lamina does not have.
    std::erase_if(file.tensors, [](const NamedTensor& named) { return named.name.ends_with(".num_batches_tracked"); });
    auto& weights = blueprint.weights.emplace(Blueprint::Weights{path.string(), std::move(file.tensors)});
    within(path.string(), [&] {
        if (!is_trained_model(file.metadata)) return;
        blueprint.preprocessing = read_key(file.metadata, preprocessing_key, [&](const Json& json) {
            return Preprocessing::from_JSON(json, blueprint.input_names());
        });
        if (!file.metadata.contains(classes_key)) return;
        weights.classes = read_key(file.metadata, classes_key, read_classes);
        if (blueprint.classes.empty() && !blueprint.leaves_outputs_open()) blueprint.classes = weights.classes;
    });
}

Json stored_description(const Metadata& metadata) {
    if (!is_trained_model(metadata))
        fail("the file holds tensors but no network; give a description as the model, and this file as its weights");
    return read_key(metadata, description_key, [](Json json) { return json; });
}

Metadata metadata_of(const Network& network, const Json& description, const Preprocessing& preprocessing) {
    return {{version_key, print_JSON(file_version)},
            {description_key, print_JSON(description)},
            {preprocessing_key, print_JSON(preprocessing.to_JSON(network.graph()))}};
}

}  // namespace

Blueprint load_blueprint(const Path& path) {
    if (extension_of(path) == ".onnx") return import_onnx(path);
    const std::string name = path.string();
    if (!holds_safetensors(path))
        return Blueprint::from_JSON(within(name, [&] { return read_description(path); }), name);
    Safetensors file = read_safetensors(path);
    Blueprint blueprint = Blueprint::from_JSON(within(name, [&] { return stored_description(file.metadata); }),
                                               fmt::format("{}: {}", name, description_key));
    adopt_weights(path, std::move(file), blueprint);
    return blueprint;
}

Model load_model(const Path& path, const Execution& execution) { return load_blueprint(path).build(execution); }

void load_weights(const Path& path, Blueprint& blueprint) {
    if (!blueprint.description) fail("{}: weights need a description of their network; name one", path.string());
    adopt_weights(path, read_safetensors(path), blueprint);
}

void load_weights(const Path& path, Model& model) {
    Blueprint blueprint = Blueprint::of(model);
    load_weights(path, blueprint);
    within(path.string(), [&] {
        if (blueprint.weights) model.network.set_weights(blueprint.weights->tensors);
        within(classes_key, [&] { check_classes(blueprint.classes, model.network); });
    });
    model.has_weights = true;
    model.preprocessing = std::move(blueprint.preprocessing);
    model.classes = std::move(blueprint.classes);
}

void save_description(const Path& path, const Blueprint& blueprint) {
    const std::string text = print_for_editing(blueprint.to_JSON());
    write_atomically(path, [&](const ByteWriter& file) { file.write(text); });
}

void save_model(const Path& path, const Model& model) {
    const Network& network = model.network;
    Json description = network.to_JSON();
    if (model.training) description["training"] = model.training->to_JSON();
    Metadata metadata =
        metadata_of(network, description, model.preprocessing.value_or(Preprocessing::defaults(network.graph())));
    if (!model.classes.empty()) {
        within("classes", [&] { check_classes(model.classes, network); });
        metadata[classes_key] = print_JSON(model.classes);
    }
    write_safetensors(path, {.tensors = network.get_weights(), .metadata = std::move(metadata)});
}

void save_model(const Path& path, const Network& network) {
    Metadata metadata = metadata_of(network, network.to_JSON(), Preprocessing::defaults(network.graph()));
    write_safetensors(path, {.tensors = network.get_weights(), .metadata = std::move(metadata)});
}

}  // namespace lamina
