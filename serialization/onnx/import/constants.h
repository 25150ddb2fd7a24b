#pragma once

#include <lamina/serialization/onnx/import/value.h>

#include <functional>

namespace lamina::onnx::importing {

/// Computes on constants: weights, masks and the arithmetic on shapes. All of that counts against a budget of bytes,
/// which bounds the time and the memory that a file can ask for.
class Constants {
public:
    using Function = std::function<double(std::span<const double>)>;

    explicit Constants(Index budget) : budget_(budget) {}

    void charge(Index count, Index bytes_each);

    static Value of(const Array& array);
    Value of(const Integers& extents, const std::vector<double>& numbers, DataType type = DataType::F32);
    Value filled(const Integers& extents, double number);
    Value scalar(double number) { return filled({}, number); }

    /// The elements in order, flat.
    Tensor dense(const Value& x);
    std::vector<double> numbers(const Value& x);
    Integers integers(const Value& x);
    bool all_of(const Value& x, const std::function<bool(double)>& test);
    static bool is_uniform(const Value& x);
    bool are_equal(const Value& a, const Value& b);

    Value converted(const Value& x, DataType type);

    /// `index(i)` is the entry of the axis that comes at i.
    Value picked(const Value& x, size_t axis, Index count, const std::function<Index(Index)>& index);
    Value joined(const Values& parts, size_t axis);
    Value expanded(const Value& x, const Integers& extents);

    /// Applies the function to each element of the broadcast operands. Integers are exact up to 2^53.
    Value computed(const Values& operands, DataType type, const Function& function);

private:
    Value allocated(const Value& like, const Integers& extents);

    Index budget_;
};

}  // namespace lamina::onnx::importing
