#pragma once

#include <lamina/framework/core/index.h>

#include <array>
#include <initializer_list>
#include <span>
#include <string>

namespace lamina {

/// The extents of a tensor, outermost first. Images are channels-last.
class Shape {
public:
    static constexpr size_t max_rank = 8;

    Shape() = default;
    Shape(std::initializer_list<Index> extents) : Shape(std::span(extents.begin(), extents.size())) {}

    /// Throws on a negative extent, too many axes, or a size whose bytes would overflow.
    explicit Shape(std::span<const Index> extents);

    [[nodiscard]] size_t rank() const { return rank_; }
    [[nodiscard]] Index size() const { return size_; }
    [[nodiscard]] Index back() const { return rank_ == 0 ? 1 : extents_[rank_ - 1]; }
    Index operator[](size_t axis) const { return extents_[axis]; }
    [[nodiscard]] const Index* begin() const { return extents_.data(); }
    [[nodiscard]] const Index* end() const { return extents_.data() + rank_; }

    /// With a new first axis.
    [[nodiscard]] Shape batched(Index count) const;
    [[nodiscard]] Shape without_first() const;
    [[nodiscard]] Shape without_last() const;
    [[nodiscard]] Shape with_last(Index extent) const;

    bool operator==(const Shape&) const = default;

private:
    std::array<Index, max_rank> extents_{};
    size_t rank_ = 0;
    Index size_ = 1;
};

/// Such as "[28, 28, 1]".
std::string to_string(const Shape& shape);

}  // namespace lamina
