#pragma once

#include <lamina/cuda/device/product_arguments.cuh>
#include <lamina/cuda/kernels/formula_printer.h>

namespace lamina::cuda {

/// For Hopper alone. `formulas.given` is the result of the product.
KernelSource product_source(const ProductTiling& tiling, bool has_phases, bool transposed_weights,
                            const SweepProgram& epilogue, const FormulaLayout& formulas);

}  // namespace lamina::cuda
