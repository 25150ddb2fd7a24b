#pragma once

#include <lamina/framework/core/fields.h>
#include <lamina/framework/core/shape.h>

namespace lamina {

/// The description of a small residual network, and of how to train it from scratch on that many pictures.
Json image_network(const Shape& input, Index pictures);

}  // namespace lamina
