#pragma once

#include <lamina/framework/core/fields.h>
#include <lamina/framework/tensor/shape.h>
#include <lamina/operators/window/window_axis.h>

namespace lamina {

/// A window laid over an image.
struct WindowGeometry {
    WindowAxis rows;
    WindowAxis columns;

    [[nodiscard]] Index taps() const { return Index{rows.size} * columns.size; }
};

/// The sliding window of a convolution or a pooling, as users state it.
struct Window {
    Axes size = 1;
    Axes stride = 1;
    Padding padding{};
    Axes dilation = 1;
    bool ceil_mode = false;

    void fields(Fields& fields);

    /// Throws unless `image` is [height, width, channels] and has room for the window.
    [[nodiscard]] WindowGeometry over(const Shape& image) const;
};

}  // namespace lamina
