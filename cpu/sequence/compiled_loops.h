#pragma once

#include <lamina/cpu/sequence/cell_loops.h>
#include <lamina/cpu/sequence/loss_loops.h>
#include <lamina/cpu/sequence/norm_loops.h>
#include <lamina/cpu/sequence/score_loops.h>

namespace lamina::cpu::inline LAMINA_VECTORS {

/// For the instructions that the including source is compiled for.
inline constexpr SequenceLoops compiled_sequence_loops{advance_cells,        retreat_cells,    weigh_scores,
                                                       differentiate_scores, cross_entropy_of, normalize_rows,
                                                       normalize_row_deltas};

}  // namespace lamina::cpu::inline LAMINA_VECTORS
