#pragma once

#include <lamina/framework/tensor/tensor.h>

#include <iosfwd>

namespace lamina {

/// Such as "float32 [2, 3] on cpu, channels_last, strides [3, 1], 24 bytes, propagates NaN".
std::string summary_of(const TensorView& tensor);

/// As nested lists, a row to a line. A longer axis than twice `edge` shows that many entries at each end.
std::string values_of(const TensorView& tensor, Index edge = 3);

/// Both.
std::ostream& operator<<(std::ostream& stream, const TensorView& tensor);

}  // namespace lamina
