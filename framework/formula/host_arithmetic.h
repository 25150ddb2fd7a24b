#pragma once

#include <lamina/framework/formula/symbol.h>

#include <array>

namespace lamina {

/// Applies an arithmetic operation to `count` floats or doubles, on Eigen. `result` may be one of the operands.
template <class T>
void apply_on_host(Operation operation, const std::array<const T*, 4>& operands, T* result, Index count);

}  // namespace lamina
