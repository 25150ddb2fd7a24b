#include <lamina/framework/core/fail.h>
#include <lamina/framework/device/backend.h>
#include <lamina/framework/tensor/overlap.h>
#include <lamina/framework/tensor/strided/loop.h>

#include <fmt/ranges.h>

#include <algorithm>
#include <functional>

namespace lamina::strided {
namespace {

using Extents = std::array<Index, Shape::max_rank>;

/// Counting from the last axis, which is 1.
Index extent_from_end(const Shape& shape, size_t place) {
    return place <= shape.rank() ? shape[shape.rank() - place] : 1;
}

void require_stretches(const Shape& shape, const Shape& space) {
    for (size_t place = 1; place <= shape.rank(); ++place)
        if (const Index extent = extent_from_end(shape, place); extent != 1 && extent != extent_from_end(space, place))
            fail("cannot broadcast {} to {}", to_string(shape), to_string(space));
}

bool works_in_place(const Loop& loop, size_t input) {
    return loop.data(input) == loop.data(0) && size_of(loop.type(input)) == size_of(loop.type(0)) &&
           loop.folded().rank() == 0 &&
           std::ranges::all_of(loop.kept(), [&](const Axis& axis) { return axis.strides[input] == axis.strides[0]; });
}

void require_sound_operands(const Loop& loop) {
    const TensorView& output = *loop.tensors().front();
    for (size_t i = 1; i < loop.tensors().size(); ++i) {
        const TensorView& input = *loop.tensors()[i];
        if (input.device != output.device)
            fail("one tensor is on {} and another on {}; move one with Tensor::copy_of", to_string(input.device),
                 to_string(output.device));
        if (overlap(input, output) && !works_in_place(loop, i))
            fail("the destination overlaps a source, other than element for element; use a copy of the source");
    }
}

}  // namespace

void Nest::merge(const Axis& axis) {
    if (axis.extent == 1) return;
    const auto continues = [&](Index outer, Index inner) { return outer == inner * axis.extent; };
    if (rank_ > 0 && std::ranges::equal(axes_[rank_ - 1].strides, axis.strides, continues))
        axes_[rank_ - 1] = {axes_[rank_ - 1].extent * axis.extent, axis.strides};
    else
        append(axis);
}

Axis Nest::remove(size_t position) {
    const Axis removed = axes_[position];
    std::shift_left(axes_.begin() + position, axes_.begin() + rank_--, 1);
    return removed;
}

Index Nest::size() const {
    Index size = 1;
    for (const Axis& axis : *this) size *= axis.extent;
    return size;
}

Operand::Operand(TensorRef whole, const Shape& seen_as) : tensor(whole), shape(seen_as) {
    Index stride = 1;
    for (size_t axis = shape.rank(); axis-- > 0; stride *= shape[axis]) strides[axis] = stride;
}

Operand Operand::permuted(std::span<const size_t> axes) const {
    constexpr std::array<size_t, Shape::max_rank> in_order{0, 1, 2, 3, 4, 5, 6, 7};
    if (!std::ranges::is_permutation(axes, std::span(in_order.data(), shape.rank())))
        fail("the axes [{}] are not a permutation of those of {}", fmt::join(axes, ", "), to_string(shape));

    Operand result = *this;
    Extents extents{};
    for (size_t axis = 0; axis < axes.size(); ++axis) {
        extents[axis] = shape[axes[axis]];
        result.strides[axis] = strides[axes[axis]];
    }
    result.shape = Shape(std::span(extents.data(), shape.rank()));
    return result;
}

Operand Operand::narrowed(size_t axis, Index start, Index count) const {
    Extents extents{};
    std::ranges::copy(shape, extents.begin());
    extents[axis] = count;

    Operand result = *this;
    result.shape = Shape(std::span(extents.data(), shape.rank()));
    result.first += start * strides[axis];
    return result;
}

Shape broadcast(const Shape& a, const Shape& b) {
    const size_t rank = std::max(a.rank(), b.rank());
    Extents extents{};
    for (size_t place = 1; place <= rank; ++place) {
        const Index x = extent_from_end(a, place);
        const Index y = extent_from_end(b, place);
        if (x != y && x != 1 && y != 1) fail("from the last axis on, extents must be equal or 1, not {} and {}", x, y);
        extents[rank - place] = x == 1 ? y : x;
    }
    return Shape(std::span(extents.data(), rank));
}

Loop::Loop(Formula formula, const Operand& output, std::initializer_list<Operand> inputs, const Constants& constants,
           Fold fold)
    : formula_(formula == Formula::Scale && constants.alpha1.wide == 1 ? Formula::Copy : formula),
      fold_(fold),
      constants_(constants),
      operand_count_(inputs.size() + 1) {
    std::array<const Operand*, max_operands> operands{&output};
    std::ranges::transform(inputs, operands.begin() + 1, [](const Operand& input) { return &input; });

    Shape space = fold == Fold::None ? output.shape : Shape{};
    if (fold != Fold::None)
        for (const Operand& input : inputs) space = broadcast(space, input.shape);

    for (size_t i = 0; i < operand_count_; ++i) {
        require_stretches(operands[i]->shape, space);
        tensors_[i] = operands[i]->tensor;
        first_bytes_[i] = operands[i]->first * size_of(type(i));
    }

    for (size_t place = space.rank(); place > 0; --place) {
        Axis axis{extent_from_end(space, place)};
        for (size_t i = 0; i < operand_count_; ++i)
            if (const Operand& operand = *operands[i]; extent_from_end(operand.shape, place) != 1)
                axis.strides[i] = operand.strides[operand.shape.rank() - place];
        if (axis.extent == 1) continue;
        folds_innermost_ = extent_from_end(output.shape, place) == 1;
        (folds_innermost_ ? folded_ : kept_).merge(axis);
    }
}

DataType Loop::arithmetic_type() const {
    const auto any = [&](const auto& test) {
        // A position does not pass through the arithmetic.
        return std::ranges::any_of(tensors().subspan(fold_ == Fold::ArgMax ? 1 : 0), test, &TensorView::type);
    };
    if (any(is_floating))
        return any([](DataType type) { return type != DataType::F32 && size_of(type) > 2; }) ? DataType::F64
                                                                                             : DataType::F32;

    const std::array factors{constants_.alpha1, constants_.alpha2, constants_.alpha, constants_.beta};
    if (!suits_integers(formula_) || !suits_integers(fold_) || !std::ranges::all_of(factors, &Number::is_integer))
        return DataType::F64;
    return any([](DataType type) { return type == DataType::U64; }) ? DataType::U64 : DataType::I64;
}

bool Loop::only_moves() const {
    return formula_ == Formula::Copy && fold_ == Fold::None && !blends() && type(0) == type(1);
}

size_t Loop::crossing_axis() const {
    if (kept_.innermost().strides[0] != 1 || kept_.innermost().strides[1] <= 1) return kept_.rank();
    return std::ranges::find(kept_, 1, [](const Axis& axis) { return axis.strides[1]; }) - kept_.begin();
}

void run(const Loop& loop) {
    require_sound_operands(loop);
    if (loop.kept().size() > 0) Backend::of(loop.tensors().front()->device).engine().run(loop);
}

void run_together(std::span<const Loop> loops) {
    std::ranges::for_each(loops, require_sound_operands);
    if (!loops.empty()) Backend::of(loops.front().tensors().front()->device).engine().run_together(loops);
}

void require_one_layout(const TensorView& a, const TensorView& b) {
    if (a.layout != b.layout && a.shape.rank() == b.shape.rank() && a.shape.rank() > 2)
        fail("one tensor is {} and another {}; convert one with to_layout", to_string(a.layout), to_string(b.layout));
}

}  // namespace lamina::strided
