#include <lamina/framework/core/fail.h>
#include <lamina/serialization/byte_reader.h>
#include <lamina/serialization/json_text.h>
#include <lamina/serialization/model.h>
#include <lamina/serialization/safetensors.h>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <set>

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

void check_classes(const std::vector<std::string>& classes, const Network& network) {
    const Index scores = network.output_shape().back();
    const bool is_binary = scores == 1 && classes.size() == 2;
    if (!classes.empty() && std::ssize(classes) != scores && !is_binary)
        fail("there are {} names, but the output scores {} classes; give one name for each", classes.size(), scores);
    std::set<std::string_view> seen;
    for (const std::string& name : classes) {
        if (name.empty()) fail("a name is empty; give each class its own name");
        if (!seen.insert(name).second) fail("'{}' appears twice; give each class its own name", name);
    }
}

std::vector<std::string> read_classes(const Json& json, const Network& network) {
    const auto is_name = [](const Json& name) { return name.is_string(); };
    if (!json.is_array() || !std::ranges::all_of(json, is_name))
        fail(R"(expected a list of names, such as ["cat", "dog"])");
    auto classes = json.get<std::vector<std::string>>();
    check_classes(classes, network);
    return classes;
}

Model read_description(const Json& json, const Execution& execution) {
    Fields fields = Fields::reading(json);
    const Json* const training = fields.child("training");
    const Json* const classes = fields.child("classes");
    Graph graph = Graph::read(fields);
    fields.finish();

    Model model{.network = Network(std::move(graph), execution)};
    if (training != nullptr) model.training = TrainingOptions::from_JSON(*training);
    if (classes != nullptr) model.classes = within("classes", [&] { return read_classes(*classes, model.network); });
    return model;
}

Model load_description(const Path& path, const Execution& execution) {
    const std::string text = ByteReader::open(path).read_at_most(max_description_bytes + 1);
    if (std::ssize(text) > max_description_bytes)
        fail("a description may take at most {} MiB", max_description_bytes >> 20U);
    if (text.find('\0') != std::string::npos) fail("this is neither a trained model nor a JSON description in UTF-8");
    Model model = read_description(parse_JSON(text), execution);
    if (model.training && model.training->seed != 0)
        model.network.initialize(static_cast<std::uint64_t>(model.training->seed));
    return model;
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

void adopt_weights(Safetensors file, Model& model) {
    const bool is_model = is_trained_model(file.metadata);
    // PyTorch's batch norm counts its batches, for an option that Lamina does not have.
    std::erase_if(file.tensors, [](const NamedTensor& named) { return named.name.ends_with(".num_batches_tracked"); });
    model.network.set_weights(file.tensors);
    model.has_weights = true;
    if (!is_model) return;

    const auto preprocessing = [&](const Json& json) { return Preprocessing::from_JSON(json, model.network.graph()); };
    const auto classes = [&](const Json& json) { return read_classes(json, model.network); };
    model.preprocessing = read_key(file.metadata, preprocessing_key, preprocessing);
    if (model.classes.empty() && file.metadata.contains(classes_key))
        model.classes = read_key(file.metadata, classes_key, classes);
}

Model read_trained_model(Safetensors file, const Execution& execution) {
    if (!is_trained_model(file.metadata))
        fail("the file holds tensors but no network; give a description as the model, and this file as its weights");
    Model model =
        read_key(file.metadata, description_key, [&](const Json& json) { return read_description(json, execution); });
    adopt_weights(std::move(file), model);
    return model;
}

Metadata metadata_of(const Network& network, const Json& description, const Preprocessing& preprocessing) {
    return {{version_key, print_JSON(file_version)},
            {description_key, print_JSON(description)},
            {preprocessing_key, print_JSON(preprocessing.to_JSON(network.graph()))}};
}

}  // namespace

Model load_model(const Path& path, const Execution& execution) {
    const Execution resolved = execution.resolved();  // A missing device is not the file's fault.
    const std::string name = path.string();
    if (!holds_safetensors(path)) return within(name, [&] { return load_description(path, resolved); });
    Safetensors file = read_safetensors(path);
    return within(name, [&] { return read_trained_model(std::move(file), resolved); });
}

void load_weights(const Path& path, Model& model) {
    Safetensors file = read_safetensors(path);
    within(path.string(), [&] { adopt_weights(std::move(file), model); });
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
