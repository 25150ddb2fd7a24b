#include <lamina/framework/core/fail.h>
#include <lamina/framework/network/blocks.h>

#include <nlohmann/json.hpp>

#include <algorithm>

namespace lamina {
namespace {

constexpr size_t most_blocks = 1000;
constexpr size_t most_expanded_bytes = size_t{64} << 20U;

template <class Map>
std::vector<std::string> keys_of(const Map& map) {
    std::vector<std::string> keys;
    keys.reserve(map.size());
    for (const auto& entry : map) keys.push_back(entry.first);
    return keys;
}

/// Replaces each "$name" with that argument.
Json substituted(const Json& json, const std::map<std::string, const Json*>& arguments) {
    if (json.is_string() && json.get_ref<const std::string&>().starts_with('$')) {
        const std::string name = json.get<std::string>().substr(1);
        const auto found = arguments.find(name);
        if (found == arguments.end()) fail("{}", unknown_name_message("parameter", name, keys_of(arguments)));
        return *found->second;
    }
    Json result = json;
    if (json.is_structured())
        for (Json& part : result) part = substituted(part, arguments);
    return result;
}

// Arguments pass from block to block, and could otherwise double in size at each.
void require_simple(const Json& argument, const std::string& path) {
    constexpr size_t longest = 4096;
    if (argument.dump().size() > longest) fail("{}: an argument may be at most {} characters long", path, longest);
}

}  // namespace

std::string BlockExpander::Scope::resolve(const std::string& name) const {
    if (const auto found = names.find(name); found != names.end()) return found->second;
    if (const size_t colon = name.rfind(':'); colon != std::string::npos) {
        if (const auto found = names.find(name.substr(0, colon)); found != names.end())
            return found->second + name.substr(colon);
    }
    // The top level may also name the inputs and the layers inside blocks, which the graph knows.
    if (depth > 0) fail("{}", unknown_name_message("input or earlier layer of the block", name, keys_of(names)));
    return name;
}

Names BlockExpander::Scope::sources(const Names& from) const {
    Names layers = from.empty() ? previous : from;
    if (!from.empty())
        for (std::string& name : layers) name = resolve(name);
    return layers;
}

void BlockExpander::Scope::define(const std::string& name, const std::string& layer) {
    if (!names.emplace(name, layer).second) fail("the name '{}' is used twice; give each layer its own", prefix + name);
}

BlockExpander::BlockExpander(Graph& graph, const Json* blocks, std::string blocks_path)
    : graph_(graph), blocks_(blocks), blocks_path_(std::move(blocks_path)) {
    for (const Graph::Input& input : graph.inputs()) top_.define(input.name, input.name);
    if (graph.inputs().size() == 1) top_.previous = graph.inputs().front().name;
    if (!blocks) return;

    if (!blocks->is_object()) fail("{}: expected an object with a block under each name", blocks_path_);
    if (blocks->size() > most_blocks) fail("{}: a description may have at most {}", blocks_path_, most_blocks);
    const std::vector<std::string> layer_types = Definition<Layer>::registered_types();
    for (const auto& [name, block] : blocks->items())
        if (std::ranges::find(layer_types, name) != layer_types.end())
            fail("{}.{}: that is a type of layer; give the block another name", blocks_path_, name);
}

void BlockExpander::add_layers(const Json& layers, const std::string& path) { add_list(top_, layers, path); }

void BlockExpander::add_list(Scope& scope, const Json& layers, const std::string& path) {
    if (!layers.is_array() || layers.empty()) fail("{}: expected a list of at least one layer", path);
    for (size_t i = 0; i < layers.size(); ++i) {
        const std::string place = fmt::format("{}[{}]", path, i);
        add_repeats(
            scope,
            scope.depth == 0 ? layers[i] : within(place, [&] { return substituted(layers[i], scope.arguments); }),
            place);
    }
}

void BlockExpander::add_repeats(Scope& scope, Json entry, const std::string& path) {
    Index repeats = -1;
    std::string name;
    Fields fields = Fields::reading(entry, path);
    fields.optional("repeat", repeats, {.low = 0, .high = most_layers});
    fields.optional("name", name);
    if (repeats < 0) {
        add_entry(scope, std::move(entry), path);
        return;
    }

    // Only the first reads `from`; each of the others reads the one before it.
    entry.erase("repeat");
    for (Index i = 0; i < repeats; ++i) {
        if (!name.empty()) entry["name"] = fmt::format("{}.{}", name, i);
        add_entry(scope, entry, path);
        entry.erase("from");
    }
    if (repeats == 0 && entry.contains("from")) fail("{}: with no repeats, nothing would read its 'from'", path);
    if (!name.empty() && scope.previous.size() == 1) scope.define(name, scope.previous.front());
}

void BlockExpander::count_expanded(const Json& copied, const std::string& path) {
    expanded_bytes_ += copied.dump().size();
    if (expanded_bytes_ > most_expanded_bytes)
        fail("{}: written out, the blocks and repeats are over the limit of {} MiB", path, most_expanded_bytes >> 20U);
}

void BlockExpander::add_entry(Scope& scope, Json entry, const std::string& path) {
    if (++entry_count_ > most_layers) fail("{}: the network is over the limit of {} layers", path, most_layers);
    count_expanded(entry, path);
    if (scope.frozen) entry["frozen"] = true;

    std::string type;
    Fields::reading(entry, path).optional("type", type);
    if (blocks_ && blocks_->contains(type)) {
        add_block(scope, type, entry, path);
    } else {
        const LayerDefinition layer = LayerDefinition::from_JSON(entry, path);
        const std::string name = layer.name.empty() ? fmt::format("{}_{}", type, scope.count) : layer.name;
        scope.previous =
            graph_.add(layer, within(path, [&] { return scope.sources(layer.from); }), scope.prefix + name);
        scope.define(name, scope.previous.front());
    }
    ++scope.count;
}

void BlockExpander::add_block(Scope& scope, const std::string& type, const Json& entry, const std::string& path) {
    if (scope.depth == deepest_nesting)
        fail("{}: blocks nest more than {} deep; does '{}' use itself?", path, deepest_nesting, type);

    count_expanded(blocks_->at(type), path);
    Fields block = Fields::reading(blocks_->at(type), blocks_path_ + "." + type);
    Names inputs = "input";
    block.optional("inputs", inputs);
    const Json* parameters = block.child("parameters");
    const Json* layers = block.child("layers");
    block.finish();
    if (parameters && !parameters->is_object()) fail("{}: expected an object of defaults", block.path_of("parameters"));

    // Inside a block, blocks are numbered like the children of PyTorch's Sequential.
    std::string name = scope.depth > 0 ? std::to_string(scope.count) : fmt::format("{}_{}", type, scope.count);
    std::string activation;
    Names from;
    Scope inner{.depth = scope.depth + 1};
    Fields use = Fields::reading(entry, path);
    use.child("type");
    use.optional("name", name);
    use.optional("from", from);
    use.optional("activation", activation);
    use.optional("frozen", inner.frozen);
    if (parameters)
        for (const auto& [key, fallback] : parameters->items()) {
            const Json* given = use.child(key);
            require_simple(*(inner.arguments[key] = given ? given : &fallback), use.path_of(key));
        }
    use.finish();
    for (const auto& [key, argument] : inner.arguments)
        if (argument->is_null()) fail("{}: this key is required", use.path_of(key));

    inner.prefix = scope.prefix + name + ".";
    inner.previous = within(path, [&] { return scope.sources(from); });
    if (inner.previous.size() != inputs.size())
        fail("{}: the block '{}' takes {} input(s), but is given {}", path, type, inputs.size(), inner.previous.size());
    for (size_t i = 0; i < inputs.size(); ++i) inner.define(inputs[i], inner.previous[i]);

    add_list(inner, layers ? *layers : Json(), block.path_of("layers"));
    if (!activation.empty()) add_entry(inner, {{"type", "activation"}, {"function", activation}}, path);
    if (inner.previous.size() != 1) fail("{}: the block '{}' makes no layer", path, type);
    scope.previous = inner.previous;
    scope.define(name, scope.previous.front());
}

}  // namespace lamina
