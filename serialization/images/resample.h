#pragma once

#include <lamina/serialization/pictures.h>

namespace lamina {

/// A stretch of one axis of a picture, in pixels, and how many pixels it is to become.
struct Stretch {
    double start = 0;
    double length = 0;
    Index pixels = 0;
};

/// Interpolates linearly, with a filter that widens as the picture shrinks so that fine detail does not alias. This is
/// the "bilinear" of Pillow and torchvision.
Picture resampled(const Picture& source, const Stretch& rows, const Stretch& columns);

}  // namespace lamina
