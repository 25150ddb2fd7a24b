#pragma once

#include <lamina/serialization/onnx/import/builder.h>

namespace lamina::onnx::importing {

/// Tensors shaped [..., rows, columns], whose first axes hold the batch anywhere among other entries, such as heads.
class MatrixStack {
public:
    MatrixStack(Builder& builder, const Value& model);

    [[nodiscard]] Index matrices() const { return before_ * after_; }

    /// [batch, matrices, rows, columns], of a tensor with the model's first axes.
    [[nodiscard]] Value by_sample(const Value& x) const;

    /// The reverse.
    [[nodiscard]] Value restored(const Value& x) const;

private:
    Builder& builder_;
    Integers leading_;
    Index before_ = 1;
    Index after_ = 1;
};

}  // namespace lamina::onnx::importing
