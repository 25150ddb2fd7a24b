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

    /// One vector of one gate, by its first column in this order: its first row in a parameter, and how many it has.
    struct Place {
        Index row;
        Index count;
    };
    [[nodiscard]] Place place_of(Index column) const;

    /// Copies those of a parameter's rows that belong from column `first` to `end`. Null gives zeros.
    void arrange(TensorRef parameter, Index first, Index end, float* arranged) const;

    /// The reverse for all of them, from the transpose: `sums` has `columns` rows, `stride` apart.
    void restore(const float* sums, Index stride, Index columns, TensorRef gradient) const;
};

/// One direction's parameters, as one pass reads them.
class GateWeights {
public:
    enum class Pass : std::uint8_t { Forward, Backward, BackwardWithoutInput };

    GateWeights(const RecurrentOp& op, Index direction, Format format, Pass pass);

    // In floats.
    [[nodiscard]] Index size() const;
    [[nodiscard]] Index staging_size() const;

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
    void pack_transposed(TensorRef weight, float* packed, float* staging) const;
    void pack_upright(TensorRef weight, float* packed) const;

    const RecurrentOp& op_;
    GateLayout layout_;
    Index direction_;
    bool is_forward_;
    bool has_input_;
};

}  // namespace lamina::cpu
