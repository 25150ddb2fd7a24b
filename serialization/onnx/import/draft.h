#pragma once

#include <lamina/framework/network/layer.h>
#include <lamina/serialization/onnx/import/constants.h>

namespace lamina::onnx::importing {

/// A layer's output in any shape of its size. The finished network gets a `reshape` where that is another than its own.
struct Reading {
    size_t layer = 0;
    Shape shape{};
};

/// By the names that the layer gives them, and shaped as in its file.
using Weights = std::map<std::string, Value>;

struct DraftLayer {
    /// Of each run of `width` elements, `count` from `start` on.
    struct Cut {
        Index width;
        Index start;
        Index count;
    };

    std::string type;                  ///< Also "input", an embedding's "lengths", and "alias" for its input itself.
    std::shared_ptr<Json> settings{};  ///< As in a description.
    std::vector<Reading> inputs{};
    Shape shape{};
    Weights weights{};
    std::string scope{};           ///< What the file calls this part of the model.
    std::optional<Cut> cut{};      ///< What a `narrow` or `slice` does, if it takes neighbours.
    std::optional<size_t> twin{};  ///< The recurrent layer of the same weights that gives the other of its results.
};

/// The layers that the nodes have asked for so far. Those that no output needs are dropped in the end, so a pattern is
/// recognised by simply adding its layer beside the ones that spell it out.
struct Draft {
    std::vector<DraftLayer> layers;
    std::vector<std::pair<std::string, Reading>> outputs;

    /// Throws if the layer does not suit its inputs.
    size_t add(const LayerDefinition& definition, std::vector<Reading> inputs, Weights weights, std::string scope);

    /// For each layer, how many of those that the outputs need read it. An output counts as a reader.
    [[nodiscard]] std::vector<Index> count_readers() const;
};

/// Merges layers that one would have written as one: a product with its bias and activation, a stack of LSTMs.
void simplify(Draft& draft);

struct Finished {
    std::shared_ptr<Json> description;
    std::vector<std::pair<std::string, Value>> weights;
};

Finished finish(const Draft& draft, Constants& constants);

}  // namespace lamina::onnx::importing
