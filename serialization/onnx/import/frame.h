#pragma once

#include <lamina/serialization/onnx/import/view.h>

namespace lamina::onnx::importing {

/// An order in which to hand a tensor to a layer that does not care about the order of its positions: the batch, and
/// then its digits as they lie in memory. One axis, along which the layer works, may be kept in one piece.
class Frame {
public:
    enum class Place : std::uint8_t { AsItLies, Last };

    explicit Frame(const View& view);

    /// Throws if that axis holds the batch.
    Frame(const View& view, size_t axis, Place place);

    /// The pieces into which to reshape a tensor of these extents, which broadcast with the view's. The working axis
    /// may have any extent.
    [[nodiscard]] Integers pieces_of(const Integers& extents) const;

    /// Of those pieces.
    [[nodiscard]] const Order& order() const { return order_; }

    /// How many positions of a sample come before and after the working axis.
    [[nodiscard]] Index outer() const { return outer_; }
    [[nodiscard]] Index inner() const { return inner_; }

    /// The view of a result in this order, with so many elements in each sample.
    [[nodiscard]] View view_of_result(Index sample_size) const;

private:
    struct Piece {
        std::optional<size_t> axis;
        Index extent;
        double place;  ///< Larger for those further out.
    };

    void arrange(const View& view, double place_of_axis);

    std::optional<size_t> axis_;
    size_t rank_;
    std::vector<Piece> pieces_;
    Order order_;
    Index outer_ = 1;
    Index inner_ = 1;
};

}  // namespace lamina::onnx::importing
