#include <lamina/framework/core/fail.h>
#include <lamina/serialization/onnx/import/constants.h>

#include <algorithm>
#include <cstring>
#include <utility>

namespace lamina::onnx::importing {
namespace {

Index rows_before(const Value& x, size_t axis) {
    const Integers extents = x.extents();
    return product(std::span(extents).first(axis));
}

char* bytes_of(const TensorView& tensor) { return static_cast<char*>(tensor.data); }

}  // namespace

void Constants::charge(Index count, Index bytes_each) {
    if (count > budget_ / bytes_each)
        fail("asks for far more constants than a model of this size has; the file may be damaged");
    budget_ -= count * bytes_each;
}

Value Constants::of(const Array& array) {
    const Tensor& values = array.values;
    return {.view = View::dense({values.shape.begin(), values.shape.end()}),
            .data = values.reshaped({values.size()}),
            .type = values.type,
            .is_bool = array.is_bool};
}

Value Constants::of(const Integers& extents, const std::vector<double>& numbers, DataType type) {
    Value value = allocated({.view = {}, .type = type}, extents);
    copy(TensorView::of(numbers.data(), {std::ssize(numbers)}), value.data);
    return value;
}

Value Constants::filled(const Integers& extents, double number) {
    Value value = allocated({}, extents);
    std::ranges::fill(value.data.values<float>(), static_cast<float>(number));
    return value;
}

Value Constants::allocated(const Value& like, const Integers& extents) {
    Value value = like.seen_as(View::dense(extents));
    charge(value.size(), size_of(like.type));
    value.data = Tensor::uninitialized({value.size()}, like.type);
    return value;
}

Tensor Constants::dense(const Value& x) {
    const Digits digits = merged(x.view.sample_digits());
    if (digits.size() <= 1 || x.size() == 0) return x.data;
    charge(x.size(), size_of(x.type));
    const Order order = memory_order(digits);
    return permuted(x.data.reshaped(Shape(reordered(extents_of(digits), order))), inverse(order)).reshaped({x.size()});
}

std::vector<double> Constants::numbers(const Value& x) {
    charge(x.size(), sizeof(double));
    return dense(x).to_vector<double>();
}

Integers Constants::integers(const Value& x) {
    if (is_floating(x.type)) fail("expected integers, not {}", to_string(x.type));
    charge(x.size(), sizeof(Index));
    return dense(x).to_vector<Index>();
}

bool Constants::all_of(const Value& x, const std::function<bool(double)>& test) {
    return std::ranges::all_of(numbers(x), test);
}

bool Constants::is_uniform(const Value& x) {
    const Index width = size_of(x.data.type);
    return x.size() <= 1 ||
           std::memcmp(x.data.data, bytes_of(x.data) + width, static_cast<size_t>(x.data.bytes() - width)) == 0;
}

bool Constants::are_equal(const Value& a, const Value& b) {
    if (a.type != b.type || a.extents() != b.extents()) return false;
    if (a.size() == 0 || (a.data.data == b.data.data && a.view == b.view)) return true;
    return std::memcmp(dense(a).data, dense(b).data, static_cast<size_t>(a.data.bytes())) == 0;
}

Value Constants::converted(const Value& x, DataType type) {
    Value value = x.typed(type);
    if (type == x.type) return value;
    charge(x.size(), size_of(type));
    value.data = Tensor::copy_of(x.data, type);
    return value;
}

Value Constants::picked(const Value& x, size_t axis, Index count, const std::function<Index(Index)>& index) {
    Integers extents = x.extents();
    const Index entries = std::exchange(extents[axis], count);
    Value value = allocated(x, extents);
    if (value.size() == 0) return value;

    const Tensor source = dense(x);
    const Index rows = rows_before(x, axis);
    const Index width = value.data.bytes() / rows / count;
    for (Index row = 0; row < rows; ++row)
        for (Index i = 0; i < count; ++i)
            std::copy_n(bytes_of(source) + (row * entries + index(i)) * width, width,
                        bytes_of(value.data) + (row * count + i) * width);
    return value;
}

Value Constants::joined(const Values& parts, size_t axis) {
    Integers extents = parts.front().extents();
    for (const Value& part : std::span(parts).subspan(1)) extents[axis] += part.extent(axis);
    Value value = allocated(parts.front(), extents);
    if (value.size() == 0) return value;

    const Index rows = rows_before(value, axis);
    for (Index offset = 0; const Value& part : parts) {
        const Tensor source = dense(converted(part, value.type));
        const Index width = source.bytes() / rows;
        for (Index row = 0; width > 0 && row < rows; ++row)
            std::copy_n(bytes_of(source) + row * width, width,
                        bytes_of(value.data) + row * (value.data.bytes() / rows) + offset);
        offset += width;
    }
    return value;
}

Value Constants::expanded(const Value& x, const Integers& extents) {
    if (broadcast(x.extents(), extents) != extents)
        fail("a constant shaped {} does not stretch to {}", printed(x.extents()), printed(extents));
    Value value = x;
    value.view.axes.insert(value.view.axes.begin(), extents.size() - x.rank(), Digits());
    for (size_t axis = extents.size(); axis-- > 0;)
        if (value.extent(axis) != extents[axis]) value = picked(value, axis, extents[axis], [](Index) { return 0; });
    return value;
}

Value Constants::computed(const Values& operands, DataType type, const Function& function) {
    Integers extents;
    for (const Value& operand : operands) extents = broadcast(extents, operand.extents());
    const Index size = product(extents);
    charge(size, std::ssize(operands));

    std::vector<std::vector<double>> columns;
    for (const Value& operand : operands)
        columns.push_back(numbers(operand.size() == 1 ? operand : expanded(operand, extents)));
    std::vector<double> results(static_cast<size_t>(size));
    std::vector<double> arguments(operands.size());
    for (size_t i = 0; i < results.size(); ++i) {
        for (size_t k = 0; k < columns.size(); ++k) arguments[k] = columns[k][columns[k].size() == 1 ? 0 : i];
        results[i] = function(arguments);
    }
    return of(extents, results, type);
}

}  // namespace lamina::onnx::importing
