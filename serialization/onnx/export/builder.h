#pragma once

#include <lamina/framework/operator/operator.h>
#include <lamina/serialization/onnx/graph.h>

#include <set>

namespace lamina::onnx::exporting {

/// The axes of a sample, in the order in which a tensor of the graph has them after the batch.
using AxisOrder = std::vector<size_t>;

AxisOrder channels_last(size_t rank);
AxisOrder channels_first(size_t rank);

/// One of the network's tensors. ONNX convolves channels-first, and most operators take any order; so a tensor stays in
/// the order in which it was made until a reader needs another.
struct Exported {
    std::string name;
    Shape shape;  ///< Of a sample, as Lamina has it.
    AxisOrder order = channels_last(shape.rank());
    const Operator* producer = nullptr;

    /// Where the graph's tensor has that axis of a sample, counting the batch.
    [[nodiscard]] Index place_of(size_t axis) const;
    [[nodiscard]] Index channel_place() const { return place_of(shape.rank() - 1); }

    /// Values whose shape broadcasts to a sample, arranged to meet this tensor.
    [[nodiscard]] Tensor arranged(const TensorView& values) const;

    /// Another tensor of this shape and order.
    [[nodiscard]] Exported as(std::string other) const { return {std::move(other), shape, order}; }
};

/// Adds nodes and constants to a graph, under names of their own. Each function returns the name of its result.
class GraphBuilder {
public:
    using Inputs = std::vector<std::string>;
    using Attributes = std::map<std::string, Attribute>;

    /// The `reserved` names are for the inputs and outputs.
    explicit GraphBuilder(std::set<std::string> reserved) : taken_(std::move(reserved)) {}

    /// What follows is named after this layer.
    void enter(std::string layer) { layer_ = std::move(layer); }

    std::string add(const std::string& type, Inputs inputs, Attributes attributes = {});
    Inputs add_with_outputs(size_t count, const std::string& type, Inputs inputs, Attributes attributes = {});

    /// An initializer. Floats are stored as float32, and other values are not copied.
    std::string weight(const Tensor& values, const std::string& name);

    /// Several floats become a Constant node, so that whoever fine-tunes the file does not take them for weights.
    std::string constant(const Tensor& values);
    std::string number(double value);
    std::string integer(Index value);
    std::string integers(const Integers& values);

    /// Whole numbers from `first` on, in that shape.
    std::string counting(const Shape& shape, Index first = 0);

    /// Named and laid out as in a trained model's file. Tied parameters are stored once.
    std::string parameter(const Operator& op, size_t position);
    [[nodiscard]] bool holds(const TensorView& parameter) const { return parameters_.contains(parameter.data); }

    /// If `order` has more axes than a sample, those in front have an extent of 1, as in broadcasting.
    std::string in_order(const Exported& value, const AxisOrder& order);
    Exported with_channels_first(const Exported& value);
    Exported with_channels_last(const Exported& value);

    /// To any number of samples of that shape.
    std::string reshape(const std::string& name, const Shape& sample);

    /// A shape: as many samples as that tensor has, each like `sample`.
    std::string batched_like(const std::string& name, const Shape& sample);

    /// Gives the tensor one of the reserved names.
    void name_output(const std::string& tensor, const std::string& name);

    /// The nodes and constants on which the named outputs depend.
    Graph finish() &&;

private:
    std::string unique(const std::string& wanted);

    Graph graph_;
    std::string layer_;
    std::set<std::string> taken_;
    std::map<std::string, Index> uses_of_name_;
    std::map<const void*, std::string> parameters_;
    std::map<std::pair<std::string, AxisOrder>, std::string> rearranged_;
    std::map<std::string, std::string> output_names_;
};

/// Only to be read, as by a kernel.
const TensorView& parameter_of(const Operator& op, size_t position);

/// A view of memory that outlives the graph.
inline Tensor borrowed(const TensorView& view) { return {view, nullptr}; }

}  // namespace lamina::onnx::exporting
