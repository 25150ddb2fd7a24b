#include <lamina/serialization/onnx/import/call.h>

#include <algorithm>

namespace lamina::onnx::importing {

const Value& Call::input(size_t position) const {
    if (!has(position)) fail("lacks its input {}", position);
    return scope.values.at(node.inputs[position]);
}

Values Call::inputs() const {
    Values values{input(0)};
    for (size_t position = 1; position < node.inputs.size(); ++position) values.push_back(input(position));
    return values;
}

const Value& Call::real(size_t position) const {
    const Value& x = input(position);
    if (!x.is_constant() && !is_floating(x.type))
        fail("is not supported on samples of {}, only on floats", x.is_bool ? "booleans" : to_string(x.type));
    return x;
}

const Value& Call::constant(size_t position) const {
    if (!input(position).is_constant())
        fail("its input {} depends on the samples, and only a constant is supported there", position);
    return input(position);
}

double Call::number(size_t position) const {
    if (input(position).size() != 1) fail("its input {} must be one number", position);
    return constants.numbers(constant(position)).front();
}

Integers Call::list(const std::string& attribute, size_t position) const {
    return has(position) ? constants.integers(constant(position)) : get<Integers>(attribute, Integers());
}

size_t axis_among(Index axis, size_t rank) {
    const auto count = static_cast<Index>(rank);
    if (axis < -count || axis >= count) fail("a tensor of {} axes has no axis {}", rank, axis);
    return static_cast<size_t>(axis < 0 ? axis + count : axis);
}

Order axes_among(const Integers& axes, size_t rank) {
    Order order;
    for (const Index axis : axes) {
        const size_t position = axis_among(axis, rank);
        if (std::ranges::count(order, position) > 0) fail("names an axis twice in {}", printed(axes));
        order.push_back(position);
    }
    return order;
}

void require_rank(const Value& x, size_t least, size_t most) {
    if (x.rank() < least || x.rank() > most) fail("is not supported on a tensor shaped {}", printed(x.extents()));
}

Translator single(std::string_view attributes, std::function<Value(Call&)> translate) {
    return {attributes, [translate = std::move(translate)](Call& call) { return Values{translate(call)}; }};
}

}  // namespace lamina::onnx::importing
