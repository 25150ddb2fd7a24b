#pragma once

#include <lamina/serialization/blueprint.h>

namespace lamina {

/// Sizes for the axes that an ONNX file leaves open, by their names there. All but the batch need one.
using AxisSizes = std::map<std::string, Index>;

/// The network of an ONNX file with its weights. `load_model` and `load_blueprint` call this for a name in ".onnx".
Blueprint import_onnx(const Path& path, const AxisSizes& sizes = {});

}  // namespace lamina
