#include <lamina/framework/core/fail.h>
#include <lamina/framework/core/shape.h>

#include <fmt/ranges.h>

#include <algorithm>
#include <vector>

namespace lamina {

Shape::Shape(std::span<const Index> extents) : rank_(extents.size()) {
    if (rank_ > max_rank) fail("a tensor may have at most {} axes, not {}", max_rank, rank_);
    std::ranges::copy(extents, extents_.begin());

    constexpr Index largest = Index{1} << 56;
    for (const Index extent : extents) {
        if (extent < 0) fail("the shape {} has a negative extent", to_string(*this));
        if (extent > 0 && size_ > largest / extent) fail("the shape {} is too large", to_string(*this));
        size_ *= extent;
    }
}

Shape Shape::batched(Index count) const {
    std::array<Index, max_rank + 1> extents{count};
    std::ranges::copy(*this, extents.begin() + 1);
    return Shape(std::span(extents.data(), rank_ + 1));
}

Shape Shape::without_first() const { return rank_ == 0 ? *this : Shape(std::span(begin() + 1, end())); }

Shape Shape::without_last() const { return rank_ == 0 ? *this : Shape(std::span(begin(), end() - 1)); }

Shape Shape::with_last(Index extent) const {
    const size_t rank = std::max<size_t>(rank_, 1);
    std::array extents = extents_;
    extents[rank - 1] = extent;
    return Shape(std::span(extents.data(), rank));
}

std::string to_string(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape.begin(), shape.end(), ", ")); }

}  // namespace lamina
