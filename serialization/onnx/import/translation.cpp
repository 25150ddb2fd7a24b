#include <lamina/serialization/onnx/import/lengths.h>
#include <lamina/serialization/onnx/import/patterns.h>
#include <lamina/serialization/onnx/import/translation.h>

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>
#include <unordered_set>

namespace lamina::onnx::importing {
namespace {

std::vector<std::string_view> words_of(std::string_view text, char separator) {
    std::vector<std::string_view> words;
    for (const auto word : std::views::split(text, separator)) words.emplace_back(word.begin(), word.end());
    return words;
}

std::vector<std::string> texts_of(const Attribute& attribute) {
    if (const auto* texts = std::get_if<std::vector<std::string>>(&attribute)) return *texts;
    if (const auto* text = std::get_if<std::string>(&attribute)) return {*text};
    if (const auto* number = std::get_if<Index>(&attribute)) return {std::to_string(*number)};
    if (!std::holds_alternative<Integers>(attribute)) return {"?"};
    std::vector<std::string> texts;
    for (const Index number : std::get<Integers>(attribute)) texts.push_back(std::to_string(number));
    return texts;
}

/// Safe to print, whatever the file holds.
std::string in_quotes(std::string_view name) { return fmt::format("{:?}", name.substr(0, 120)); }

/// Empty if the translator understands it.
std::string refusal_of(const std::string& name, const Attribute& attribute, const Translator& translator) {
    for (const std::string_view rule : words_of(translator.attributes, ' ')) {
        const std::vector<std::string_view> sides = words_of(rule, '=');
        if (sides.front() != name) continue;
        if (sides.size() == 1) return "";
        for (const std::string& text : texts_of(attribute))
            if (std::ranges::count(words_of(sides.back(), '|'), text) == 0)
                return fmt::format("the attribute {} = {} is not supported, only {}", name, in_quotes(text),
                                   fmt::join(words_of(sides.back(), '|'), " or "));
        return "";
    }
    return fmt::format("the attribute {} is not supported", in_quotes(name));
}

/// TorchScript names a node for its modules: "/layer1/layer1.0/conv1/Conv" is in "layer1.0.conv1".
std::string module_path(const Node& node) {
    if (!node.name.starts_with('/')) return "";
    std::vector<std::string_view> path = words_of(node.name, '/');
    path.pop_back();
    std::vector<std::string_view> modules;
    for (const std::string_view part : path) {
        if (!modules.empty() && part.starts_with(modules.back()) && part.substr(modules.back().size(), 1) == ".")
            modules.pop_back();
        if (!part.empty()) modules.push_back(part);
    }
    return fmt::format("{}", fmt::join(modules, "."));
}

class Translation {
public:
    Translation(const Graph& graph, Builder& builder) : graph_(graph), builder_(builder), scope_{graph.opset} {}

    Values run(const Values& inputs) && {
        for (const auto& [name, array] : graph_.initializers)
            (scope_.values[name] = Constants::of(array)).origin = name;
        for (size_t i = 0; i < inputs.size(); ++i) scope_.values[graph_.inputs[i].name] = inputs[i];
        const std::vector<const Node*> nodes = needed_nodes();
        for (const Node* node : nodes) note_vocabulary(*node);
        for (const Node* node : nodes) {
            visit(*node);
            for (const std::string& output : node->outputs) scope_.producers.emplace(output, node);
        }
        report();

        Values outputs;
        for (const Port& port : graph_.outputs) {
            if (!scope_.values.contains(port.name)) fail("no node gives the output {}", in_quotes(port.name));
            outputs.push_back(scope_.values.at(port.name));
        }
        return outputs;
    }

private:
    std::vector<const Node*> needed_nodes() {
        for (const Port& port : graph_.outputs) needed_.insert(port.name);
        std::vector<const Node*> nodes;
        for (const Node& node : std::views::reverse(graph_.nodes)) {
            if (std::ranges::none_of(node.outputs, [&](const auto& name) { return is_needed(name); })) continue;
            nodes.push_back(&node);
            needed_.insert(node.inputs.begin(), node.inputs.end());
        }
        std::ranges::reverse(nodes);
        return nodes;
    }

    [[nodiscard]] bool is_needed(const std::string& name) const { return !name.empty() && needed_.contains(name); }

    void note_vocabulary(const Node& node) {
        if (node.type != "Gather" || node.inputs.size() != 2) return;
        const auto table = graph_.initializers.find(node.inputs[0]);
        const auto ids = scope_.values.find(node.inputs[1]);
        if (table != graph_.initializers.end() && ids != scope_.values.end() && !ids->second.is_constant())
            builder_.vocabularies[layer_of(ids->second)] = table->second.values.shape[0];
    }

    void visit(const Node& node) {
        const auto known = translators().find(node.type);
        if (!node.domain.empty() || known == translators().end()) {
            note(node, "this operator is not supported");
            return;
        }

        bool is_ready = true;
        for (const auto& [name, attribute] : node.attributes)
            if (const std::string refusal = refusal_of(name, attribute, known->second); !refusal.empty()) {
                note(node, refusal);
                is_ready = false;
            }
        for (const std::string& name : node.inputs) {
            if (name.empty() || scope_.values.contains(name)) continue;
            if (!scope_.producers.contains(name))
                note(node, fmt::format("reads {}, which no earlier node gives", in_quotes(name)));
            is_ready = false;
        }
        try {
            if (is_ready) translate_node(node, known->second);
        } catch (const MixesSamples&) {
            if (mixing_.empty()) mixing_ = fmt::format("{} in node {}", node.type, name_of(node));
        } catch (const Error& error) {
            note(node, error.what());
        }
    }

    void translate_node(const Node& node, const Translator& translator) {
        builder_.scope = module_path(node);
        Call call{node, scope_, builder_};
        const std::optional<Value> of_lengths = recognise_lengths(call);
        Values outputs = of_lengths ? Values{*of_lengths} : translator.translate(call);
        if (const std::optional<Value> whole = recognise_formula(call))
            outputs.front() = builder_.reshape(*whole, outputs.front().extents());

        for (size_t i = 0; i < node.outputs.size(); ++i) {
            if (!is_needed(node.outputs[i])) continue;
            if (i >= outputs.size()) fail("its output {} is not supported", i);
            if (!scope_.values.emplace(node.outputs[i], std::move(outputs[i])).second)
                fail("gives {}, which exists already", in_quotes(node.outputs[i]));
        }
    }

    static std::string name_of(const Node& node) {
        const auto output = std::ranges::find_if_not(node.outputs, &std::string::empty);
        return in_quotes(node.name.empty() ? *output : node.name);
    }

    void note(const Node& node, const std::string& problem) {
        const std::string type = in_quotes(node.domain.empty() ? node.type : node.domain + "." + node.type);
        const auto [fault, is_new] =
            faults_.try_emplace(fmt::format("{}: {}", type.substr(1, type.size() - 2), problem));
        if (is_new) fault->second.first_node = name_of(node);
        ++fault->second.count;
    }

    void report() const {
        constexpr size_t most_listed = 100;
        if (faults_.empty() && !mixing_.empty()) throw MixesSamples(mixing_);
        if (faults_.empty()) return;
        std::string text = "Lamina cannot import these parts of the model:";
        for (const auto& [problem, nodes] : faults_ | std::views::take(most_listed))
            text += fmt::format("\n  {} (node {}{})", problem, nodes.first_node,
                                nodes.count > 1 ? fmt::format(" and {} more", nodes.count - 1) : "");
        if (faults_.size() > most_listed) text += fmt::format("\n  and {} more", faults_.size() - most_listed);
        throw Error(text);
    }

    struct Fault {
        std::string first_node;
        Index count = 0;
    };

    const Graph& graph_;
    Builder& builder_;
    Scope scope_;
    std::unordered_set<std::string> needed_;
    std::map<std::string, Fault> faults_;
    std::string mixing_;
};

}  // namespace

const Translators& translators() {
    static const Translators all = [] {
        Translators table;
        add_shape_translators(table);
        add_elementwise_translators(table);
        add_product_translators(table);
        add_window_translators(table);
        add_normalizing_translators(table);
        add_recurrent_translators(table);
        return table;
    }();
    return all;
}

Values translate(const Graph& graph, Builder& builder, const Values& inputs) {
    return Translation(graph, builder).run(inputs);
}

}  // namespace lamina::onnx::importing
