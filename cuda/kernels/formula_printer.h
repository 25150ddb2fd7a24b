#pragma once

#include <lamina/cuda/runtime/launch.h>
#include <lamina/framework/formula/sweep_program.h>

#include <string>

namespace lamina::cuda {

/// An arithmetic operation on floats as CUDA C++, given the spellings of its operands.
std::string print_arithmetic(Operation operation, const std::vector<std::string>& operands);

/// How a kernel holds the values of a sweep.
struct FormulaLayout {
    Index lanes = 1;
    TensorRef given = nullptr;     ///< The kernel has this tensor's elements at hand, so they are not read.
    TensorRef returned = nullptr;  ///< The kernel takes this tensor's elements, so they are not written.
};

/// A sweep's formulas as a struct of that name, which cuda/device/formulas.cuh describes. A kernel takes one by value.
/// Tensors and constants are its members, so layers that differ only in those and in size share a kernel.
std::string print_formulas(std::string_view name, const SweepProgram& program, const FormulaLayout& layout);

/// The value of that struct.
Argument formula_arguments(const SweepProgram& program);

}  // namespace lamina::cuda
