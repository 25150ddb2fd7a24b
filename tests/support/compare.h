#pragma once

#include <lamina/framework/tensor/tensor.h>

#include <string>

namespace lamina::test {

/// |actual - expected| / |expected| over the finite values. Infinite unless NaN and infinities are in the same places.
double relative_error(const TensorView& actual, const TensorView& expected);

/// The relative error that rounding in a precision explains.
double tolerance(Precision precision);

/// Throws if there is none.
const Tensor& named(const NamedTensors& tensors, const std::string& name);

/// Those whose names start with `prefix`, without it.
NamedTensors with_prefix(const NamedTensors& tensors, const std::string& prefix);

}  // namespace lamina::test
