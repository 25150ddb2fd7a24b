#pragma once

#include <lamina/cpu/product/product.h>
#include <lamina/operators/recurrent/recurrent_op.h>

namespace lamina::cpu {

/// The order of a recurrent level's gates in a row. Units are padded to whole vectors, and each vector has its gates
/// side by side, so that any block of units has neighbouring columns.
struct GateLayout {
    GateLayout(const RecurrentOp& op, Format format);

    Format format;
    Index lanes;
    Index units;
    Index features;
    Index gates;
    Index pitch;  ///< The units, padded.
    Index width;  ///< Of all the gates.

    /// Copies a parameter's rows, one for each unit of each gate, into this order. Null gives zeros.
    void arrange(TensorRef parameter, Index columns, float* arranged) const;

    /// The reverse, from the transpose: `sums` has `columns` rows, `stride` apart.
    void restore(const float* sums, Index stride, Index columns, TensorRef gradient) const;
};

/// One direction's parameters, as one pass reads them.
class GateWeights {
public:
    enum class Pass : std::uint8_t { Forward, Backward };

    GateWeights(const RecurrentOp& op, Index direction, Format format, Pass pass);

    // In floats.
    [[nodiscard]] Index size() const;
    [[nodiscard]] Index staging_size() const { return layout_.width * std::max(layout_.units, layout_.features); }

    void fill(float* memory, float* staging) const;

    struct View {
        const float* input_bias;
        const float* state_bias;
        Panels of_input;
        Panels of_state;
    };
    [[nodiscard]] View view(const float* memory) const;

private:
    [[nodiscard]] Index packed_size(Index operands) const;

    const RecurrentOp& op_;
    GateLayout layout_;
    Index direction_;
    bool is_forward_;
};

}  // namespace lamina::cpu
