#include <lamina/cpu/product/routines.h>
#include <lamina/framework/core/host_features.h>

namespace lamina::cpu {
namespace {

const Routines& routines([[maybe_unused]] Format format = Format::Fp32) {
#ifdef __x86_64__
    static const bool is_wide = host_features().avx512;
    if (is_wide) return format == Format::Bf16 ? avx512_bf16_routines : avx512_routines;
#endif
    return baseline_routines;
}

/// `matrix` is `rows` by `columns`, and its depth runs along its rows or down its columns.
void pack_matrix(MatrixView matrix, Index rows, Index columns, bool depth_is_along_rows, Format format, Word* packed,
                 Index stride) {
    using Pairs = Packing::Pairs;
    const Pairs pairs = depth_is_along_rows != matrix.transposed ? Pairs::AlongLines : Pairs::AcrossLines;
    routines(format).pack({.source = matrix.data,
                           .source_stride = matrix.stride,
                           .lines = matrix.transposed ? columns : rows,
                           .length = matrix.transposed ? rows : columns,
                           .pairs = format == Format::Bf16 ? pairs : Pairs::None,
                           .transposes = matrix.transposed,
                           .destination = packed,
                           .destination_stride = stride});
}

}  // namespace

Index vector_lanes() { return routines().lanes; }

Index panel_width() { return routines().panel_width; }

Index packed_words(Index depth, Index columns, Format format) {
    return words_in(depth, format) * round_up(columns, vector_lanes());
}

Panels pack(MatrixView b, Index depth, Index columns, Format format, Word* packed) {
    pack_matrix(b, depth, columns, false, format, packed, 0);
    return {.data = packed, .depth = words_in(depth, format)};
}

void pack_rows(MatrixView a, Index rows, Index depth, Format format, Word* packed, Index stride) {
    pack_matrix(a, rows, depth, true, format, packed, stride);
}

void multiply(const TileProduct& product) { routines(product.format).multiply(product); }

}  // namespace lamina::cpu
