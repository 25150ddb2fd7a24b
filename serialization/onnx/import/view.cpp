#include <lamina/framework/core/fail.h>
#include <lamina/serialization/onnx/import/view.h>

#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

namespace lamina::onnx::importing {

View View::dense(const Integers& extents) {
    std::ignore = product(extents);
    View view{std::vector<Digits>(extents.size())};
    Index stride = 1;
    for (size_t axis = extents.size(); axis-- > 0;) {
        if (extents[axis] != 1) view.axes[axis] = {{extents[axis], stride}};
        stride *= std::max<Index>(extents[axis], 1);
    }
    return view;
}

Index View::extent(size_t axis) const { return product(extents_of(axes.at(axis))); }

Integers View::extents() const {
    Integers result(rank());
    for (size_t axis = 0; axis < rank(); ++axis) result[axis] = extent(axis);
    return result;
}

Index View::size() const { return product(extents()); }

bool View::has_batch(size_t axis) const { return std::ranges::any_of(axes.at(axis), &Digit::is_batch); }

Digits View::sample_digits() const {
    Digits digits;
    for (const Digits& axis : axes) std::ranges::remove_copy_if(axis, std::back_inserter(digits), &Digit::is_batch);
    return digits;
}

View View::transposed(const Order& order) const { return {reordered(axes, order)}; }

std::optional<View> View::reshaped(const Integers& extents) const {
    if (size() == 0) return dense(extents);
    Digits digits;
    for (const Digits& axis : axes) digits.insert(digits.end(), axis.begin(), axis.end());
    digits = merged(digits);

    View view;
    auto next = digits.begin();
    for (Index left : extents) {
        Digits& axis = view.axes.emplace_back();
        for (; left > 1 && left % next->extent == 0; ++next) {
            left /= next->extent;
            axis.push_back(*next);
        }
        if (left == 1) continue;
        if (next->is_batch() || next->extent % left != 0) return std::nullopt;
        next->extent /= left;
        axis.push_back({left, next->extent * next->stride});
    }
    return view;
}

Digits merged(const Digits& digits) {
    Digits result;
    for (const Digit& digit : digits) {
        if (!result.empty() && !digit.is_batch() && result.back().stride == digit.extent * digit.stride)
            result.back() = {result.back().extent * digit.extent, digit.stride};
        else
            result.push_back(digit);
    }
    return result;
}

Order memory_order(const Digits& digits) {
    Order order = identity_order(digits.size());
    std::ranges::sort(order, [&](size_t a, size_t b) { return digits[a].stride > digits[b].stride; });
    return order;
}

Integers extents_of(const Digits& digits) {
    Integers extents(digits.size());
    std::ranges::transform(digits, extents.begin(), &Digit::extent);
    return extents;
}

Index product(std::span<const Index> extents) {
    constexpr size_t most_axes = 64;
    constexpr Index largest = Index{1} << 40U;
    if (extents.size() > most_axes) fail("a tensor has {} axes", extents.size());
    Index size = 1;
    for (const Index extent : extents) {
        if (extent < 0 || extent > largest / size)
            fail("no tensor can be shaped {}", printed({extents.begin(), extents.end()}));
        size *= std::max<Index>(extent, 1);
    }
    return std::ranges::count(extents, 0) > 0 ? 0 : size;
}

Order identity_order(size_t rank) {
    Order order(rank);
    std::iota(order.begin(), order.end(), 0);
    return order;
}

Order inverse(const Order& order) {
    Order result(order.size());
    for (size_t position = 0; position < order.size(); ++position) result[order[position]] = position;
    return result;
}

Order moving(size_t rank, size_t from, size_t to) {
    Order order = identity_order(rank);
    std::erase(order, from);
    order.insert(order.begin() + static_cast<Index>(to), from);
    return order;
}

Integers broadcast(Integers a, Integers b) {
    const size_t rank = std::max(a.size(), b.size());
    a = with_rank(std::move(a), rank);
    b = with_rank(std::move(b), rank);
    Integers result(rank);
    for (size_t axis = 0; axis < rank; ++axis) {
        if (a[axis] != b[axis] && a[axis] != 1 && b[axis] != 1)
            fail("the shapes {} and {} do not broadcast", printed(a), printed(b));
        result[axis] = a[axis] == 1 ? b[axis] : a[axis];
    }
    std::ignore = product(result);
    return result;
}

Integers with_rank(Integers extents, size_t rank) {
    if (extents.size() < rank) extents.insert(extents.begin(), rank - extents.size(), 1);
    return extents;
}

std::string printed(const Integers& numbers) {
    constexpr size_t most = 16;
    return fmt::format("[{}{}]", fmt::join(std::span(numbers).first(std::min(most, numbers.size())), ", "),
                       numbers.size() > most ? ", ..." : "");
}

}  // namespace lamina::onnx::importing
