#pragma once

#include <lamina/framework/tensor/data_type.h>

namespace lamina {

/// Converts `count` elements in host memory, multiplying each by `scale`.
using Converter = void (*)(const void* source, void* destination, Index count, double scale);

Converter converter(DataType source, DataType destination);

}  // namespace lamina
