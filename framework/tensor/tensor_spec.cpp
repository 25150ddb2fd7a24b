#include <lamina/framework/tensor/tensor_spec.h>

#include <cmath>

namespace lamina {

DataType resolve(Element element, Precision precision) {
    if (element == Element::UInt8) return DataType::U8;
    if (element == Element::Int32) return DataType::I32;
    if (precision == Precision::Fp64) return DataType::F64;
    if (element == Element::Compute && precision == Precision::Fp16) return DataType::F16;
    return element == Element::Compute && precision == Precision::Bf16 ? DataType::BF16 : DataType::F32;
}

Initializer Initializer::for_fan_in(Index fan_in) { return {.radius = 1 / std::sqrt(static_cast<double>(fan_in))}; }

}  // namespace lamina
