#pragma once

#include <lamina/cuda/runtime/cuda_backend.h>
#include <lamina/operators/recurrent/recurrent_op.h>

#include <optional>

namespace lamina::cuda {

/// One direction of time through a recurrent level, for a batch.
struct RecurrentPass {
    const RecurrentOp& op;
    DataType type;
    Index samples;
    bool is_forward;
    bool trains;

    // For each unit: the sums that a turn takes, and the operands that it gives.
    [[nodiscard]] Index sum_count() const { return is_forward ? op.counts().gates : 1; }
    [[nodiscard]] Index operand_count() const { return is_forward ? 1 : op.counts().gates; }
};

/// How the kernel of cuda/device/resident_recurrent.cuh shares out a pass.
struct ResidentLayout {
    Index lanes = 1;
    Index blocks = 1;     ///< In a cluster.
    Index own_units = 0;  ///< Of a block.
    Index samples = 1;    ///< Of a cluster.

    // A warp has one of the `parts` of the depth, which is `strides` fragments long, for `tiles` fragments of rows.
    Index threads = 0;
    Index parts = 1;
    Index strides = 0;
    Index tiles = 0;

    Index rounds = 1;  ///< How many samples a thread's cells serve.
    DataType sum_type = DataType::F32;
    Index operand_pitch = 0;
    Index sum_pitch = 0;
    Index shared_bytes = 0;
};

/// The fastest. Nothing if the weights do not fit on the chip.
std::optional<ResidentLayout> choose_resident_layout(const RecurrentPass& pass, const Gpu& gpu);

}  // namespace lamina::cuda
