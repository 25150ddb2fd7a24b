#include <lamina/serialization/onnx/import/frame.h>

#include <algorithm>
#include <limits>

namespace lamina::onnx::importing {
namespace {

constexpr double place_of_batch = std::numeric_limits<double>::infinity();

/// An axis of extent 1 lies nowhere, so it goes just outside the next axis, or last if it is an image's channels.
double place_in_memory(const View& view, size_t axis) {
    if (!view.axes[axis].empty())
        return static_cast<double>(std::ranges::min(view.axes[axis], {}, &Digit::stride).stride);
    if (axis == 1 && view.rank() >= 4) return 0;
    const Digits later = View{{view.axes.begin() + static_cast<Index>(axis), view.axes.end()}}.sample_digits();
    return later.empty() ? 0 : static_cast<double>(later.front().stride) + 0.5;
}

}  // namespace

Frame::Frame(const View& view) : rank_(view.rank()) { arrange(view, 0); }

Frame::Frame(const View& view, size_t axis, Place place) : axis_(axis), rank_(view.rank()) {
    if (view.has_batch(axis)) throw MixesSamples();
    arrange(view, place == Place::Last ? 0 : place_in_memory(view, axis));
}

void Frame::arrange(const View& view, double place_of_axis) {
    for (size_t axis = 0; axis < rank_; ++axis) {
        if (axis == axis_) {
            pieces_.push_back({axis, view.extent(axis), place_of_axis});
            continue;
        }
        for (const Digit& digit : view.axes[axis])
            pieces_.push_back(
                {axis, digit.extent, digit.is_batch() ? place_of_batch : static_cast<double>(digit.stride)});
    }
    const auto batches = std::ranges::count(pieces_, place_of_batch, &Piece::place);
    if (batches > 1) throw MixesSamples();
    if (batches == 0) pieces_.push_back({std::nullopt, 1, place_of_batch});

    order_ = identity_order(pieces_.size());
    std::ranges::stable_sort(order_, [&](size_t a, size_t b) { return pieces_[a].place > pieces_[b].place; });
    for (Index* side = &outer_; const size_t position : std::span(order_).subspan(1)) {
        if (pieces_[position].axis == axis_)
            side = &inner_;
        else
            *side *= pieces_[position].extent;
    }
}

Integers Frame::pieces_of(const Integers& extents) const {
    const Integers aligned = with_rank(extents, rank_);
    Integers result;
    for (const Piece& piece : pieces_) {
        const Index whole = piece.axis ? aligned[*piece.axis] : 1;
        result.push_back(whole == 1 || piece.axis == axis_ ? whole : piece.extent);
    }
    return result;
}

View Frame::view_of_result(Index sample_size) const {
    Digits digits(pieces_.size());
    Index stride = 1;
    for (size_t k = order_.size(); k-- > 0;) {
        const Piece& piece = pieces_[order_[k]];
        const Index extent = k > 0 && piece.axis == axis_ ? sample_size / outer_ / inner_ : piece.extent;
        digits[order_[k]] = {extent, k == 0 ? 0 : stride};
        stride *= extent;
    }
    View view{std::vector<Digits>(rank_)};
    for (size_t i = 0; i < pieces_.size(); ++i)
        if (digits[i].extent > 1) view.axes[pieces_[i].axis.value_or(0)].push_back(digits[i]);
    return view;
}

}  // namespace lamina::onnx::importing
