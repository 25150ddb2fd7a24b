#pragma once

#include <lamina/serialization/model.h>

#include <string>
#include <vector>

namespace lamina {

struct OnnxOptions {
    /// Inputs take uint8, and the graph applies their stored `byte_scale`. Those of ids and lengths stay int64.
    bool takes_bytes = false;

    /// Inputs and outputs of three or more axes, after the batch, have their channels first, as in PyTorch.
    bool channels_first = false;
};

/// Writes the network for inference, with any batch size and with the model's scaling, atomically. Weights past 2 GB go
/// to `<path>.data`. Throws, naming each of them, if there are layers that ONNX cannot express.
///
/// Returns a line for each input and output, which says what it holds.
std::vector<std::string> export_onnx(const Path& path, const Model& model, const OnnxOptions& options = {});
std::vector<std::string> export_onnx(const Path& path, const Network& network, const OnnxOptions& options = {});

}  // namespace lamina
