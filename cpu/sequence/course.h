#pragma once

// One direction of a recurrent level. A group of samples goes through all its steps at once. The products that do not
// depend on the step before are made for a stretch of steps at a time, so the gates and their deltas stay in cache.

#include <lamina/cpu/sequence/gate_layout.h>
#include <lamina/framework/kernel/kernel.h>

namespace lamina::cpu {

struct Course {
    static constexpr Index most_samples = 128;

    Course(const Node& node, Index direction, Format format);

    const Node& node;
    const RecurrentOp& op;
    Index direction;
    GateLayout layout;
    Index samples;
    Index steps;
    Index slope_words;  ///< For each unit.
    Index gate_stride;

    // While the weights fit in a core's cache, threads have `parts` of the batch. Otherwise they share out each step's
    // blocks of units, in so many `slices` of the group.
    Index block_units;
    Index parts;
    Index group_samples;
    Index slices;
    Index stretch;  ///< In steps.

    // Kept for the backward pass, by group and then by turn.
    TensorRef slopes = nullptr;
    TensorRef states = nullptr;

    /// Where the buffers lie in each part's memory, in floats. The sums are for the backward pass.
    struct Places {
        Index inputs, gates, of_state, carried, state, rounded, input_sums, state_sums, bias_sums, size;
    };
    [[nodiscard]] Places places(bool is_forward) const;

    void forward(const GateWeights::View& weights, float* memory) const;

    /// The second direction adds to `input_delta`, which may be null.
    void backward(const GateWeights::View& weights, float* memory, TensorRef output_delta, TensorRef input_delta) const;
};

}  // namespace lamina::cpu
