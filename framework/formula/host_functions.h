#pragma once

#include <lamina/framework/formula/symbol.h>

namespace lamina {

/// Applies Exp, Expm1, Log, Log1p, Tanh or Erf to `count` floats or doubles, on Eigen.
template <class T>
void apply_function(Operation function, const T* values, T* results, Index count);

}  // namespace lamina
