#include <lamina/framework/core/fail.h>
#include <lamina/operators/layers/rearranging.h>
#include <lamina/serialization/onnx/import/draft.h>

#include <nlohmann/json.hpp>

#include <cmath>

namespace lamina::onnx::importing {
namespace {

void make_alias(DraftLayer& layer, size_t of) { layer = {.type = "alias", .inputs = {{of}}}; }

void skip_alias(const Draft& draft, Reading& reading) {
    const DraftLayer& source = draft.layers[reading.layer];
    if (source.type == "alias") reading.layer = source.inputs.front().layer;
}

/// Visits the layers in order, each with its inputs led past the aliases that earlier visits have made.
void visit_layers(Draft& draft, const std::function<void(size_t)>& visit) {
    for (size_t i = 0; i < draft.layers.size(); ++i) {
        for (Reading& input : draft.layers[i].inputs) skip_alias(draft, input);
        visit(i);
    }
    for (auto& output : draft.outputs) skip_alias(draft, output.second);
}

/// What is cut from within one input of a `concat` is cut from that input.
void cut_before_joining(const Draft& draft, DraftLayer& layer) {
    const DraftLayer& whole = draft.layers[layer.inputs.front().layer];
    if (!layer.cut || whole.type != "concat" || whole.shape.back() != layer.cut->width) return;
    const Index count = layer.cut->count;
    for (Index start = layer.cut->start; const Reading& part : whole.inputs) {
        const Index width = part.shape.back();
        if (start == 0 && count == width) {
            make_alias(layer, part.layer);
            return;
        }
        if (start >= 0 && start + count <= width) {
            const Narrow narrow{.axis = static_cast<Index>(part.shape.rank()) - 1, .start = start, .count = count};
            layer = {.type = Narrow::type,
                     .settings = std::make_shared<Json>(LayerDefinition(narrow).to_JSON()),
                     .inputs = {part},
                     .shape = part.shape.with_last(count),
                     .cut = {{width, start, count}}};
            return;
        }
        start -= width;
    }
}

/// All the pieces of a tensor, joined in order, are that tensor.
void undo_cuts(const Draft& draft, DraftLayer& concat) {
    std::optional<size_t> whole;
    for (Index start = 0; const Reading& part : concat.inputs) {
        const DraftLayer& piece = draft.layers[part.layer];
        if (!piece.cut || piece.cut->width != concat.shape.back() || piece.cut->start != start ||
            piece.cut->count != part.shape.back() || (whole && whole != piece.inputs.front().layer))
            return;
        whole = piece.inputs.front().layer;
        start += piece.cut->count;
    }
    if (whole) make_alias(concat, *whole);
}

/// Lets a layer take over the work of its only reader.
class Absorber {
public:
    Absorber(DraftLayer& layer, const DraftLayer& reader, const std::vector<Index>& readers)
        : layer_(layer), reader_(reader), own_(*layer.settings), next_(*reader.settings), readers_(readers) {}

    bool absorb() {
        if (own_.contains("activation")) return false;
        if (layer_.twin) {
            if (reader_.cut) return keep_last_step();
            if (reader_.type == layer_.type) return stack();
        }
        if (reader_.inputs.front().shape.back() != layer_.shape.back()) return false;
        if (reader_.type == "activation") return set("activation", next_["function"]);
        if (reader_.type == "bias") return take_bias();
        if (reader_.type == "scale") return take_scale();
        return reader_.type == "unscaling" && layer_.type == "unscaling" && compose();
    }

private:
    bool set(const char* key, const Json& value) {
        own_[key] = value;
        return true;
    }

    bool take_bias() {
        const Value& bias = reader_.weights.at("bias");
        if (layer_.type == "attention")
            return own_["bias"] == true && layer_.weights.emplace("out_proj.bias", bias).second;
        if (layer_.type == "group_norm") return layer_.weights.emplace("bias", bias).second;
        const bool may_have_one =
            layer_.type == "dense" || layer_.type == "layer_norm" || layer_.type.starts_with("conv");
        return may_have_one && layer_.weights.emplace("bias", bias).second && set("bias", true);
    }

    bool take_scale() {
        if (!layer_.type.ends_with("_norm") || !layer_.weights.empty()) return false;
        layer_.weights = reader_.weights;
        return true;
    }

    /// (x * a + b) * c + d.
    bool compose() {
        const auto at = [](const Json& numbers, size_t channel) {
            return (numbers.is_array() ? numbers[channel] : numbers).get<double>();
        };
        const size_t count =
            std::max({own_["scale"].size(), own_["offset"].size(), next_["scale"].size(), next_["offset"].size()});
        Json scale = Json::array();
        Json offset = Json::array();
        for (size_t i = 0; i < count; ++i) {
            const double factor = at(own_["scale"], i) * at(next_["scale"], i);
            const double term = at(own_["offset"], i) * at(next_["scale"], i) + at(next_["offset"], i);
            // Masks are scaled by the largest float, and must not round on the way.
            if (std::abs(factor) + std::abs(term) > 1e3) return false;
            scale.push_back(factor);
            offset.push_back(term);
        }
        return set("scale", count == 1 ? scale[0] : scale) && set("offset", count == 1 ? offset[0] : offset);
    }

    bool keep_last_step() {
        const auto [width, start, count] = reader_.cut.value_or(DraftLayer::Cut{});
        if (own_["return_sequences"] == false || own_["bidirectional"] == true || layer_.inputs.size() > 1 ||
            width != layer_.shape.size() || count != layer_.shape.back() || start + count != width)
            return false;
        layer_.shape = {count};
        return set("return_sequences", false);
    }

    bool stack() {
        constexpr Index most_levels = 32;
        const auto level = own_["layers"].get<Index>();
        Json settings = next_;
        settings["layers"] = level;
        settings["return_sequences"] = true;
        const auto lengths = [](const DraftLayer& layer) {
            return layer.inputs.size() > 1 ? std::optional(layer.inputs[1].layer) : std::nullopt;
        };
        if (settings != own_ || level == most_levels || readers_[layer_.twin.value_or(0)] > 0 ||
            reader_.inputs.front().shape != layer_.shape || lengths(layer_) != lengths(reader_))
            return false;
        for (const auto& [first_level_name, weight] : reader_.weights) {
            std::string name = first_level_name;
            layer_.weights[name.replace(name.find("_l0") + 2, 1, std::to_string(level))] = weight;
        }
        layer_.shape = reader_.shape;
        return set("layers", level + 1) && set("return_sequences", next_["return_sequences"]);
    }

    DraftLayer& layer_;
    const DraftLayer& reader_;
    Json& own_;
    const Json& next_;
    const std::vector<Index>& readers_;
};

}  // namespace

void simplify(Draft& draft) {
    visit_layers(draft, [&](size_t i) {
        DraftLayer& layer = draft.layers[i];
        if (layer.cut) cut_before_joining(draft, layer);
        if (layer.type == "concat") undo_cuts(draft, layer);
    });

    std::vector<Index> readers = draft.count_readers();
    visit_layers(draft, [&](size_t i) {
        DraftLayer& reader = draft.layers[i];
        if (readers[i] == 0 || reader.inputs.empty()) return;
        const size_t source = reader.inputs.front().layer;
        DraftLayer& layer = draft.layers[source];
        if (readers[source] > 1 || layer.type == "input" || !Absorber(layer, reader, readers).absorb()) return;
        readers[source] = readers[i];
        make_alias(reader, source);
    });
}

}  // namespace lamina::onnx::importing
