#pragma once

#include <lamina/framework/formula/sweep_program.h>

namespace lamina::cuda {

/// Whether a kernel that works through rows of `result` can run the epilogue: that has the same channels, or makes no
/// use of its own.
inline bool suits_rows_of(const TensorView& result, const SweepProgram& epilogue) {
    return epilogue.channels == result.columns() || (epilogue.channels == 1 && !epilogue.has_ending());
}

}  // namespace lamina::cuda
