#pragma once

#include <lamina/framework/tensor/tensor.h>
#include <lamina/serialization/paths.h>

#include <map>
#include <string>

namespace lamina::onnx {

/// Reads the tensors that a model keeps in other files of its folder.
class ExternalData {
public:
    explicit ExternalData(Path model) : model_(std::move(model)) {}

    /// `keys` are the tensor's "location", "offset" and "length".
    Tensor read(const std::map<std::string, std::string>& keys, const Shape& shape, DataType type);

private:
    [[nodiscard]] Path locate(const std::string& location) const;

    Path model_;
    std::map<std::pair<Path, Index>, Tensor> read_at_;  ///< Tensors of equal values may share their bytes.
    std::map<Path, Index> bytes_read_;
};

}  // namespace lamina::onnx
