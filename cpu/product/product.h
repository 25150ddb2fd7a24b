#pragma once

// Matrix products on the CPU. Results and sums are fp32. Nothing here allocates, except for a thread's buffer on its
// first call, and all but `multiply_in_parallel` run on the calling thread.

#include <lamina/framework/core/execution.h>
#include <lamina/framework/core/index.h>

#include <span>

namespace lamina::cpu {

/// Of the operands. Bf16 needs `host_features().bf16`, which a resolved Execution has checked.
enum class Format : std::uint8_t { Fp32, Bf16 };

constexpr Format format_of(const Execution& execution) {
    return execution.precision == Precision::Bf16 ? Format::Bf16 : Format::Fp32;
}

/// A float, or the bits of two bfloat16 that are neighbours in depth. An odd depth ends with a zero.
using Word = float;

constexpr Index words_in(Index depth, Format format) { return format == Format::Bf16 ? divide_up(depth, 2) : depth; }

/// A row-major matrix, or the transpose of one.
struct MatrixView {
    const float* data = nullptr;
    Index stride = 0;  ///< Between the rows in memory.
    bool transposed = false;

    /// The part from that row and column on.
    [[nodiscard]] MatrixView from(Index row, Index column) const {
        return {data + (transposed ? column * stride + row : row * stride + column), stride, transposed};
    }
};

/// How many floats this processor's vectors hold: 16, 8 or 4.
Index vector_lanes();

/// How many columns a tile has at most: 64 or 16.
Index panel_width();

/// The right operand of a product, as tiles read it.
struct Panels {
    const Word* data = nullptr;
    Index stride = 0;  ///< Between rows that are read where they lie; 0 if packed.
    Index depth = 0;   ///< In words, if packed.

    /// Rows are read in whole vectors, so there must be memory up to a multiple of `vector_lanes()` columns.
    static Panels in_place(const Word* data, Index stride) { return {data, stride, 0}; }

    /// The part from a column on, which is a multiple of `panel_width()`.
    [[nodiscard]] Panels from(Index column) const { return {data + column * (stride ? 1 : depth), stride, depth}; }
};

/// Packed, each `panel_width()` columns are a matrix of their own. The last has just as many vectors as it needs.
Index packed_words(Index depth, Index columns, Format format);
Panels pack(MatrixView b, Index depth, Index columns, Format format, Word* packed);

/// Writes a left operand as `rows` rows of words, `stride` apart. With bf16, also serves to round any tensor.
void pack_rows(MatrixView a, Index rows, Index depth, Format format, Word* packed, Index stride);

/// A piece of the depth, in words.
struct Run {
    std::int32_t a;  ///< Where it starts, from the start of each row of A.
    std::int32_t b;  ///< Its first row in B.
    std::int32_t depth;
};

/// c[i][j] = the sum over `runs`, and each k in them, of a[row i + run.a + k a_step] b[run.b + k][j]; zero without
/// runs. It packs nothing, and passes over all the rows for each panel, so those should be in cache.
struct TileProduct {
    Format format = Format::Fp32;
    Index rows = 0;
    Index columns = 0;
    std::span<const Run> runs{};

    const Word* a = nullptr;
    Index a_stride = 0;
    const std::int32_t* a_rows = nullptr;  ///< Where each row starts, if not by the stride.
    Index a_step = 1;

    Panels b{};

    float* c = nullptr;
    Index c_stride = 0;
    const std::int32_t* c_rows = nullptr;
    bool adds = false;  ///< To what c holds.

    /// Memory to bring into cache meanwhile, a line for each k of each tile.
    std::span<const Word> prefetched{};
};

void multiply(const TileProduct& product);

/// c = a b, where c is `rows` by `columns`. It packs its operands block by block where that pays.
struct Product {
    Format format = Format::Fp32;  ///< Operands may keep more digits, where rounding them would cost time.
    Index rows = 0;
    Index columns = 0;
    Index depth = 0;

    MatrixView a{};
    MatrixView b{};
    Panels packed_b{};  ///< From `pack`, instead of b.

    float* c = nullptr;
    Index c_stride = 0;
    bool adds = false;
};

void multiply(const Product& product);

/// On as many of the caller's threads as pay. The result depends on their number, and on nothing else.
void multiply_in_parallel(const Product& product);

}  // namespace lamina::cpu
