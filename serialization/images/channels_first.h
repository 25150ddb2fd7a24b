#pragma once

#include <lamina/serialization/blueprint.h>

namespace lamina {

/// Lets a network whose one input is shaped [channels, height, width], as most ONNX files have it, take pictures, which
/// are channels-last. Leaves any other network as it is.
void adapt_to_pictures(Blueprint& blueprint);

}  // namespace lamina
