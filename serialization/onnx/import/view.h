#pragma once

#include <lamina/framework/core/error.h>
#include <lamina/serialization/onnx/graph.h>

namespace lamina::onnx::importing {

using Order = std::vector<size_t>;

/// Thrown when a graph does not treat each entry of the axis that was taken for its batch alike and apart.
struct MixesSamples : Error {
    explicit MixesSamples(const std::string& where = {}) : Error(where) {}
};

/// A factor of an axis that moves evenly through memory. The batch has a stride of 0, and the others count within a
/// sample. No digit has an extent of 1, so a batch of one has none.
struct Digit {
    Index extent;
    Index stride;

    [[nodiscard]] bool is_batch() const { return stride == 0; }
    bool operator==(const Digit&) const = default;
};

using Digits = std::vector<Digit>;

/// How an ONNX tensor lies in a dense one, each of whose elements it has once. Transposing and reshaping change only
/// this, so data move when a layer needs another order, and not before.
struct View {
    std::vector<Digits> axes;  ///< The digits of each, from the most significant on.

    static View dense(const Integers& extents);

    [[nodiscard]] size_t rank() const { return axes.size(); }
    [[nodiscard]] Index extent(size_t axis) const;
    [[nodiscard]] Integers extents() const;
    [[nodiscard]] Index size() const;
    [[nodiscard]] bool has_batch(size_t axis) const;

    /// Those of all axes in order, without the batch.
    [[nodiscard]] Digits sample_digits() const;

    [[nodiscard]] View transposed(const Order& order) const;

    /// Nothing if an axis would end within a digit, other than at a factor of it.
    [[nodiscard]] std::optional<View> reshaped(const Integers& extents) const;

    bool operator==(const View&) const = default;
};

/// With neighbours that continue one another as one.
Digits merged(const Digits& digits);

/// The positions of the digits, from the outermost in memory on.
Order memory_order(const Digits& digits);

Integers extents_of(const Digits& digits);

/// Throws on a negative extent, or on overflow.
Index product(std::span<const Index> extents);

Order identity_order(size_t rank);
Order inverse(const Order& order);

/// The order in which axis `from` comes at `to`, and the others stay as they are.
Order moving(size_t rank, size_t from, size_t to);

template <class T>
std::vector<T> reordered(const std::vector<T>& items, const Order& order) {
    std::vector<T> result;
    result.reserve(order.size());
    for (const size_t position : order) result.push_back(items[position]);
    return result;
}

/// What both stretch to, matching axes from the last.
Integers broadcast(Integers a, Integers b);

/// With axes of extent 1 in front.
Integers with_rank(Integers extents, size_t rank);

std::string printed(const Integers& numbers);

}  // namespace lamina::onnx::importing
