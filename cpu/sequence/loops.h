#pragma once

// The loops between the products of sequence models. Each is compiled for both widths of vectors.

#include <lamina/cpu/product/product.h>
#include <lamina/operators/recurrent/recurrent_op.h>
#include <lamina/operators/transformer/attention_map.h>

namespace lamina::cpu {

struct Rows {
    float* data = nullptr;
    Index stride = 0;

    [[nodiscard]] float* operator[](Index row) const { return data + row * stride; }
    [[nodiscard]] Rows from(Index row, Index column = 0) const { return {(*this)[row] + column, stride}; }
};

inline MatrixView matrix_of(Rows rows, bool transposed = false) { return {rows.data, rows.stride, transposed}; }

/// The cells of some units of some samples, in one step. Each vector of units has its gates' values side by side.
struct CellTurn {
    RecurrentOp::Cell cell{};
    Index samples = 0;
    Index units = 0;  ///< In whole vectors.
    int step = 0;
    const int* lengths = nullptr;

    Rows of_input{};  ///< The gates' products with the input, or their deltas.
    Rows of_state{};
    Rows state{};  ///< The new one, or its delta.
    Rows carried{};
    const float* input_bias = nullptr;
    const float* state_bias = nullptr;
    Rows bias_deltas{};  ///< Their two sums.

    float* slopes = nullptr;     ///< Null in inference.
    bool rounds_slopes = false;  ///< To bf16, two in a word.
};

/// The scores of some queries of one head, for some keys. Each row has room for whole vectors.
struct ScoreBlock {
    const AttentionMap* map = nullptr;
    RandomSequence draws{0};
    int first_query = 0;
    int first_position = 0;  ///< That of query 0.
    int queries = 0;
    int first_key = 0;
    int keys = 0;
    int length = 0;
    float scale = 1;

    Rows scores{};
    Rows output{};

    // For each query, in the forward pass.
    float* largest = nullptr;
    float* totals = nullptr;

    Rows slopes{};  ///< The output's delta times the values.
    Rows output_delta{};
    Rows log_totals{};
};

/// Rows of logits under a cross-entropy without class weights.
struct LabelledRows {
    Index rows = 0;
    Index classes = 0;
    float smoothing = 0;
    const float* logits = nullptr;
    const std::int32_t* labels = nullptr;

    // Null if they are not wanted.
    float* terms = nullptr;
    float* hits = nullptr;
    float* weights = nullptr;

    float* deltas = nullptr;  ///< Of the logits.

    const float* term_deltas = nullptr;  ///< Null if each is `term_delta`.
    float term_delta = 0;
};

/// Rows under a layer norm or an RMS norm.
struct NormedRows {
    Index rows = 0;
    Index columns = 0;
    bool is_centred = true;
    float epsilon = 0;
    const float* weight = nullptr;
    const float* bias = nullptr;  ///< May be null.
    const float* input = nullptr;
    float* statistics = nullptr;
    float* result = nullptr;  ///< The output, or the input's delta.

    const float* output_delta = nullptr;
    Rows sums{};  ///< To which the weight's and the bias's gradients are added.
};

struct SequenceLoops {
    void (*advance)(const CellTurn&);
    void (*retreat)(const CellTurn&);

    /// Turns scores into weights, which are yet to be divided by their totals. Rescales the output so far to match.
    void (*weigh)(const ScoreBlock&);

    /// Turns scores into weights, and slopes into the scores' deltas.
    void (*differentiate)(const ScoreBlock&);

    void (*cross_entropy)(const LabelledRows&);
    void (*normalize)(const NormedRows&);
    void (*normalize_deltas)(const NormedRows&);
};

/// Those for this processor.
const SequenceLoops& sequence_loops();

extern const SequenceLoops avx512_sequence_loops;

}  // namespace lamina::cpu
