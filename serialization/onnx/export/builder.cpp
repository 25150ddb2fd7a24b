#include <lamina/framework/kernel/kernel.h>
#include <lamina/serialization/onnx/export/builder.h>

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace lamina::onnx::exporting {
namespace {

Shape with_rank(Shape shape, size_t rank) {
    while (shape.rank() < rank) shape = shape.batched(1);
    return shape;
}

Shape reordered(const Shape& shape, const AxisOrder& order) {
    Integers extents;
    for (const size_t axis : order) extents.push_back(shape[axis]);
    return Shape(extents);
}

Array array_of(const Tensor& values) {
    return {values.type == DataType::F64 ? Tensor::copy_of(values, DataType::F32) : values};
}

}  // namespace

AxisOrder channels_last(size_t rank) {
    AxisOrder order(rank);
    std::iota(order.begin(), order.end(), 0);
    return order;
}

AxisOrder channels_first(size_t rank) {
    AxisOrder order = channels_last(rank);
    std::ranges::rotate(order, order.end() - 1);
    return order;
}

Index Exported::place_of(size_t axis) const { return 1 + (std::ranges::find(order, axis) - order.begin()); }

Tensor Exported::arranged(const TensorView& values) const {
    const Tensor result = permuted(values.reshaped(with_rank(values.shape, order.size())), order);
    Shape extents = result.shape;
    while (extents.rank() > 1 && extents[0] == 1) extents = extents.without_first();
    return result.reshaped(extents);
}

std::string GraphBuilder::unique(const std::string& wanted) {
    std::string name = wanted;
    while (!taken_.insert(name).second) name = fmt::format("{}_{}", wanted, ++uses_of_name_[wanted]);
    return name;
}

std::string GraphBuilder::add(const std::string& type, Inputs inputs, Attributes attributes) {
    return add_with_outputs(1, type, std::move(inputs), std::move(attributes)).front();
}

GraphBuilder::Inputs GraphBuilder::add_with_outputs(size_t count, const std::string& type, Inputs inputs,
                                                    Attributes attributes) {
    Inputs outputs(count);
    for (std::string& output : outputs) output = unique(layer_ + '/' + type);
    graph_.nodes.push_back({type, std::move(inputs), outputs, std::move(attributes), outputs.front()});
    return outputs;
}

std::string GraphBuilder::weight(const Tensor& values, const std::string& name) {
    return graph_.initializers.emplace(unique(layer_ + '.' + name), array_of(values)).first->first;
}

std::string GraphBuilder::constant(const Tensor& values) {
    const bool looks_learned = is_floating(values.type) && values.size() > 1;
    return looks_learned ? add("Constant", {}, {{"value", array_of(values)}}) : weight(values, "constant");
}

std::string GraphBuilder::number(double value) { return constant(Tensor::from<double>(Shape(), {value})); }

std::string GraphBuilder::integer(Index value) { return constant(Tensor::from<Index>(Shape(), {value})); }

std::string GraphBuilder::integers(const Integers& values) {
    return constant(Tensor::from({std::ssize(values)}, values));
}

std::string GraphBuilder::counting(const Shape& shape, Index first) {
    Integers values(static_cast<size_t>(shape.size()));
    std::iota(values.begin(), values.end(), first);
    return constant(Tensor::from(shape, values));
}

const TensorView& parameter_of(const Operator& op, size_t position) {
    return *lamina::Node{.op = &op}.parameter(position);
}

std::string GraphBuilder::parameter(const Operator& op, size_t position) {
    const TensorView& values = parameter_of(op, position);
    const TensorSpec spec = op.parameter_specs().at(position);
    std::string& name = parameters_[values.data];
    if (name.empty())
        name = weight(spec.saved_axes.empty() ? borrowed(values) : permuted(values, spec.saved_axes), spec.name);
    return name;
}

std::string GraphBuilder::in_order(const Exported& value, const AxisOrder& order) {
    if (value.order == order) return value.name;
    std::string& name = rearranged_[{value.name, order}];
    if (!name.empty()) return name;

    const size_t added = order.size() - value.order.size();
    if (added > 0) {
        AxisOrder own;
        for (const size_t axis : order)
            if (axis >= added) own.push_back(axis - added);
        return name = reshape(in_order(value, own), reordered(with_rank(value.shape, order.size()), order));
    }
    Integers places{0};
    for (const size_t axis : order) places.push_back(value.place_of(axis));
    return name = add("Transpose", {value.name}, {{"perm", places}});
}

Exported GraphBuilder::with_channels_first(const Exported& value) {
    const AxisOrder order = channels_first(value.shape.rank());
    return {in_order(value, order), value.shape, order};
}

Exported GraphBuilder::with_channels_last(const Exported& value) {
    return {in_order(value, channels_last(value.shape.rank())), value.shape};
}

std::string GraphBuilder::reshape(const std::string& name, const Shape& sample) {
    Integers extents{-1};
    std::ranges::copy(sample, std::back_inserter(extents));
    return add("Reshape", {name, integers(extents)});
}

std::string GraphBuilder::batched_like(const std::string& name, const Shape& sample) {
    return add("Concat", {add("Shape", {name}, {{"end", 1}}), integers({sample.begin(), sample.end()})}, {{"axis", 0}});
}

void GraphBuilder::name_output(const std::string& tensor, const std::string& name) {
    const auto makes_it = [&](const Node& node) { return std::ranges::count(node.outputs, tensor) > 0; };
    const bool can_rename = !output_names_.contains(tensor) && std::ranges::any_of(graph_.nodes, makes_it);
    output_names_[can_rename ? tensor : add("Identity", {tensor})] = name;
}

Graph GraphBuilder::finish() && {
    std::set<std::string> needed;
    for (const auto& output : output_names_) needed.insert(output.first);
    const auto rename = [&](std::string& tensor) {
        if (const auto found = output_names_.find(tensor); found != output_names_.end()) tensor = found->second;
    };

    std::vector<Node> kept;
    for (; !graph_.nodes.empty(); graph_.nodes.pop_back()) {
        Node& node = graph_.nodes.back();
        for (std::string& output : node.outputs)
            if (!needed.contains(output)) output.clear();
        while (!node.outputs.empty() && node.outputs.back().empty()) node.outputs.pop_back();
        if (node.outputs.empty()) continue;
        needed.insert(node.inputs.begin(), node.inputs.end());
        std::ranges::for_each(node.inputs, rename);
        std::ranges::for_each(node.outputs, rename);
        kept.push_back(std::move(node));
    }
    graph_.nodes.assign(std::make_move_iterator(kept.rbegin()), std::make_move_iterator(kept.rend()));
    std::erase_if(graph_.initializers, [&](const auto& named) { return !needed.contains(named.first); });
    return std::move(graph_);
}

}  // namespace lamina::onnx::exporting
