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

DataType resolve(Element element, const Execution& execution) {
    const bool only_rounds_operands = execution.device == Device::Cpu && execution.precision == Precision::Bf16;
    return resolve(element, only_rounds_operands ? Precision::Fp32 : execution.precision);
}

Initializer Initializer::for_fan_in(Index fan_in) { return {.radius = 1 / std::sqrt(static_cast<double>(fan_in))}; }

}  // namespace lamina
