#include <lamina/framework/core/fail.h>
#include <lamina/operators/layers/arithmetic.h>
#include <lamina/operators/layers/basic.h>
#include <lamina/serialization/onnx/import/builder.h>

#include <algorithm>
#include <cmath>

namespace lamina::onnx::importing {

size_t layer_of(const Value& x) {
    if (!x.layer) fail("works on a constant, which is not supported; export the model with its constants folded");
    return *x.layer;
}

Shape sample_shape(const Integers& extents) {
    return extents.size() < 2 ? Shape{1} : Shape(std::span(extents).subspan(1));
}

Axes axes_from(std::span<const Index> sizes) {
    Axes axes;
    axes.sizes.assign(sizes.begin(), sizes.end());
    return axes;
}

size_t Builder::add(const LayerDefinition& definition, std::vector<Reading> inputs, Weights weights) {
    constants.charge(std::ssize(inputs), sizeof(Reading));
    return draft.add(definition, std::move(inputs), std::move(weights), scope);
}

const DraftLayer& Builder::source_of(const Value& x) const { return draft.layers[layer_of(x)]; }

size_t Builder::layer_in_order(const Value& x) {
    const size_t source = layer_of(x);
    Digits digits = x.view.sample_digits();
    if (merged(digits).size() <= 1) return source;
    if (digits.size() >= Shape::max_rank) digits = merged(digits);

    const Order order = memory_order(digits);
    const Integers stored = reordered(extents_of(digits), order);
    const auto known = transposes_.find({source, stored, order});
    if (known != transposes_.end()) return known->second;
    const Order axes = inverse(order);
    const Transpose transpose{.axes = axes_from(Integers(axes.begin(), axes.end()))};
    return transposes_[{source, stored, order}] = add(transpose, {{source, Shape(stored)}});
}

Value Builder::reshape(const Value& x, const Integers& extents) {
    if (product(extents) != x.size())
        fail("a tensor shaped {} cannot take the shape {}", printed(x.extents()), printed(extents));
    if (const std::optional<View> view = x.view.reshaped(extents)) return x.seen_as(*view);

    Value moved = x;
    if (x.is_constant())
        moved.data = constants.dense(x);
    else
        moved.layer = layer_in_order(x);
    Index stride = product(extents_of(x.view.sample_digits()));
    for (Digits& axis : moved.view.axes)
        for (Digit& digit : axis)
            if (!digit.is_batch()) digit.stride = stride /= digit.extent;
    if (const std::optional<View> view = moved.view.reshaped(extents)) return moved.seen_as(*view);
    throw MixesSamples();
}

void Builder::require_batch_first(const Value& x) const {
    if (x.rank() == 0 || x.extent(0) != batch_ || (batch_ > 1 && !x.view.has_batch(0))) throw MixesSamples();
}

Value Builder::one_sample(const Value& constant) {
    if (constant.extent(0) == 1) return constant;
    if (constant.extent(0) != batch_) throw MixesSamples();
    Value first = constants.picked(constant, 0, 1, [](Index) { return 0; });
    if (!constants.are_equal(constants.expanded(first, constant.extents()), constant)) throw MixesSamples();
    return first;
}

bool Builder::is_learned(const Value& constant) {
    constexpr double least_mask = 1e4;
    if (constant.origin.empty() || !is_floating(constant.type) || constant.size() <= 1) return false;
    const std::vector<double> numbers = constants.numbers(constant);
    const Index zeros = std::ranges::count(numbers, 0);
    const Index ones = std::ranges::count(numbers, 1);
    if (zeros > 0 && ones > 0 && zeros + ones == constant.size()) return false;
    return std::ranges::all_of(numbers, [](double number) { return std::abs(number) < least_mask; });
}

Reading Builder::read(const Value& x, const std::optional<Reading>& beside) {
    const Shape shape = sample_shape(x.extents());
    if (!x.is_constant() || !beside) {
        const size_t layer = layer_in_order(x);
        require_batch_first(x);
        return {layer, shape};
    }
    LayerDefinition layer = Constant{.shape = axes_from({shape.begin(), shape.end()})};
    layer.frozen = !is_learned(x);
    const Value values = reshape(constants.converted(one_sample(x), DataType::F32), {shape.size()});
    return {add(layer, {{beside->layer, draft.layers[beside->layer].shape}}, {{"weight", values}}), shape};
}

Value Builder::value_of(const Reading& reading) const {
    View view = View::dense({reading.shape.begin(), reading.shape.end()});
    view.axes.insert(view.axes.begin(), batch_ > 1 ? Digits{{batch_, 0}} : Digits());
    return {view, reading.layer};
}

Value Builder::in_frame(const Value& x, const Frame& frame) {
    return reshape(x, frame.pieces_of(x.extents())).transposed(frame.order());
}

Value Builder::value_of(size_t layer, const Frame& frame) const {
    return {frame.view_of_result(draft.layers[layer].shape.size()), layer};
}

Builder::Along Builder::along(const Value& x, size_t axis, Frame::Place place) {
    const Frame frame(x.view, axis, place);
    const Reading pieces = read(in_frame(x, frame));

    // The layer's own shape saves a reshape. Failing that, the axis is one of the pieces.
    for (const Shape& shape : {draft.layers[pieces.layer].shape, pieces.shape}) {
        Index inner = 1;
        for (size_t k = shape.rank(); k-- > 0; inner *= shape[k]) {
            if (shape[k] == x.extent(axis) && inner == frame.inner()) return {frame, {pieces.layer, shape}, k};
            if (place == Frame::Place::Last) break;
        }
    }
    throw std::logic_error("A frame lacks its axis");
}

Value Builder::apply_along(const Value& x, size_t axis, const LayerDefinition& definition, Weights weights) {
    const Along rows = along(x, axis, Frame::Place::Last);
    return value_of(add(definition, {rows.input}, std::move(weights)), rows.frame).typed_like(x);
}

Value Builder::apply(const Value& x, const LayerDefinition& definition) {
    Value result = x;
    result.layer = add(definition, {{layer_of(x), source_of(x).shape}});
    return result;
}

}  // namespace lamina::onnx::importing
