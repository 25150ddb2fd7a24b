#pragma once

#include <lamina/framework/core/fields.h>
#include <lamina/framework/core/shape.h>
#include <lamina/operators/window/window_map.h>

#include <cstdint>
#include <vector>

namespace lamina {

/// The sliding window of a convolution or a pooling, as users state it.
struct Window {
    Axes size = 1;
    Axes stride = 1;
    Padding padding{};
    Axes dilation = 1;
    bool ceil_mode = false;
    Index rank = 2;  ///< How many axes it slides along: 1, 2 or 3.

    void fields(Fields& fields);

    /// Throws unless `image` has the window's axes and then channels, and has room for the window.
    [[nodiscard]] WindowGeometry over(const Shape& image) const;

    /// The geometry whose output is `result`. Its input has the given `sides`, or else the least that serve.
    [[nodiscard]] WindowGeometry giving(const Shape& result, const Axes& sides = {}) const;

    /// The same with an input that is `extra` longer than the least, by less than a stride.
    [[nodiscard]] WindowGeometry giving_with_extra(const Shape& result, const Axes& extra) const;
};

/// The windows that share out an image of `rank` axes among an output with the given `sides`.
WindowGeometry adaptive_windows(const Shape& image, Index rank, const Axes& sides);

/// One size of each of the geometry's own axes, and then `channels`.
Shape shape_of(const WindowGeometry& geometry, int WindowAxis::* size, Index channels);

/// Whether it keeps the length of a sequence, and lets a position see later ones. `transposed` swaps the two sides.
bool looks_ahead(const WindowGeometry& geometry, bool transposed = false);

/// The geometry as oneDNN and cuDNN take it, with at least two axes.
class LibraryWindow {
public:
    explicit LibraryWindow(const WindowGeometry& geometry);

    /// One size of each axis.
    [[nodiscard]] std::vector<std::int64_t> each(int WindowAxis::* size) const;

    /// The first and last axes of a batch or a weight, with those sizes between them.
    [[nodiscard]] Shape shape(const Shape& tensor, int WindowAxis::* size) const;

    [[nodiscard]] std::int64_t rank() const { return geometry_.rank; }

private:
    WindowGeometry geometry_;
};

}  // namespace lamina
