#pragma once

#include <lamina/serialization/onnx/import/draft.h>
#include <lamina/serialization/onnx/import/frame.h>

namespace lamina::onnx::importing {

/// Stands between ONNX's tensors, whose axes come in any order, and layers, which take dense samples.
class Builder {
public:
    /// `batch` is the number of samples for which the shapes are worked out.
    Builder(Index batch, Index budget) : constants(budget), batch_(batch) {}

    Constants constants;
    Draft draft;
    std::string scope;  ///< Of the node at hand.

    /// For a layer that holds the merged heads of an attention, that attention, which awaits its output's projection.
    std::map<size_t, size_t> attentions;

    /// For an input of token ids, the size of its embedding's table.
    std::map<size_t, Index> vocabularies;

    [[nodiscard]] Index batch() const { return batch_; }
    [[nodiscard]] const DraftLayer& source_of(const Value& x) const;

    size_t add(const LayerDefinition& definition, std::vector<Reading> inputs, Weights weights = {});

    /// Moves data only if no view can do it.
    Value reshape(const Value& x, const Integers& extents);

    /// The samples of a tensor whose first axis is the batch. A constant gets a layer, which reads `beside`.
    Reading read(const Value& x, const std::optional<Reading>& beside = {});

    /// The reverse of `read`.
    [[nodiscard]] Value value_of(const Reading& reading) const;
    [[nodiscard]] Value value_of(size_t layer) const { return value_of({layer, draft.layers[layer].shape}); }

    /// With the axes that the frame lists.
    Value in_frame(const Value& x, const Frame& frame);
    [[nodiscard]] Value value_of(size_t layer, const Frame& frame) const;

    /// The first sample of a constant. Throws unless all are the same.
    Value one_sample(const Value& constant);

    /// A tensor made ready for a layer that works along one axis, and treats all other positions alike.
    struct Along {
        Frame frame;
        Reading input;
        size_t axis;  ///< Of the reading.
    };
    Along along(const Value& x, size_t axis, Frame::Place place);

    /// Applies a layer that works along a sample's last axis.
    Value apply_along(const Value& x, size_t axis, const LayerDefinition& definition, Weights weights = {});

    /// Applies an elementwise layer.
    Value apply(const Value& x, const LayerDefinition& definition);

    /// Whether a constant should be trained: it is stored in the file, and is neither one number nor a mask.
    bool is_learned(const Value& constant);

private:
    /// A layer whose output has the tensor's digits in their order.
    size_t layer_in_order(const Value& x);
    void require_batch_first(const Value& x) const;

    Index batch_;
    std::map<std::tuple<size_t, Integers, Order>, size_t> transposes_;
};

/// Throws if it is a constant.
size_t layer_of(const Value& x);

/// The extents after the first; [1] if there are none.
Shape sample_shape(const Integers& extents);

Axes axes_from(std::span<const Index> sizes);

}  // namespace lamina::onnx::importing
