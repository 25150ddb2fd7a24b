#include <lamina/cpu/product/blocks.h>
#include <lamina/cpu/thread_memory.h>
#include <lamina/framework/core/host_cache.h>

#include <algorithm>
#include <array>

namespace lamina::cpu {
namespace {

constexpr Index buffer_words = Index{1} << 18;
constexpr Index chunk_rows = 48;  // Whole tiles of any height, and whole vectors.
constexpr Index few = 12;

struct alignas(64) Buffers {
    std::array<Word, buffer_words> b;
    std::array<float, buffer_words> c;
    std::array<Word, buffer_words> a;
};

/// The size of the fewest equal pieces of `count` that are at most `most`, itself a multiple of `unit`.
Index even_piece(Index count, Index most, Index unit) {
    return count <= most ? count : round_up(divide_up(count, divide_up(count, most)), unit);
}

/// A block of B stays in the second-level cache while chunks of A's rows pass it. Where the depth takes several blocks,
/// their sums meet in c or, for a sink, in a band of the thread's memory.
class BlockedProduct {
public:
    BlockedProduct(const Product& product, const BlockSink* sink) : product_(product), sink_(sink) {
        choose_packing();
        choose_sizes();
    }

    void run() const {
        for (Index column = 0; column < product_.columns; column += width_)
            for (Index band = 0; band < product_.rows; band += band_rows_)
                for (Index k = 0; k < product_.depth; k += depth_) run_block(band, column, k);
    }

private:
    void choose_packing() {
        const auto& [format, rows, columns, depth, a, b, packed_b, c, c_stride, adds] = product_;
        // Rounding an operand that is used only a few times costs more than it saves.
        format_ = packed_b.data || (rows > few && columns > vector_lanes() && depth > few) ? format : Format::Fp32;
        const bool rounds = format_ == Format::Bf16;

        // Long strides crowd a few sets of the cache, which is worth a copy only if that is used many times.
        constexpr Index small = 1 << 14;
        const Index many = 2 * panel_width();
        packs_a_ = rounds || (a.transposed && columns > many && a.stride > 2 * line_floats && depth * a.stride > small);
        const bool is_readable = !rounds && !b.transposed && columns % vector_lanes() == 0;
        const bool is_near = b.stride <= panel_width() || depth * b.stride <= small;
        packs_b_ = !packed_b.data && (!is_readable || (!is_near && rows > many));
        has_long_strides_ =
            (a.transposed && !packs_a_ && a.stride > panel_width()) || (!packed_b.data && !packs_b_ && !is_near);
    }

    /// The depth of a block in words, given how many words it may have.
    [[nodiscard]] Index words_of_block(Index budget) const {
        const Index words = words_in(product_.depth, format_);
        if (has_long_strides_) return even_piece(words, product_.rows <= few ? 16 : 128, line_floats);
        const Index width = std::min<Index>(128, round_up(product_.columns, panel_width()));
        const bool takes_all = !product_.a.transposed && words <= 2048 && words * width <= budget;
        if (takes_all) return words;

        // A transposed A is packed again for each block of columns, so blocks are better wide than deep.
        const Index deepest = words_in(512, format_);
        const Index at_full_width = budget / round_up(product_.columns, panel_width()) / line_floats * line_floats;
        const Index preferred = at_full_width >= 160 ? at_full_width : 256;
        return even_piece(words, product_.a.transposed ? std::min(preferred, deepest) : deepest, line_floats);
    }

    void choose_sizes() {
        // Few rows make little use of a packed block, which had then better stay nearer.
        const bool is_small = packed_words(product_.depth, product_.columns, format_) <= buffer_words / 3;
        const Index room = is_small ? buffer_words : std::clamp<Index>(product_.rows * 512, 1 << 15, buffer_words);
        const Index budget = packs_b_ ? room : 1 << 20;
        const Index block_words = words_of_block(budget);
        depth_ = std::min(product_.depth, block_words * (format_ == Format::Bf16 ? 2 : 1));

        const Index panel = panel_width();
        const Index widest = std::min<Index>(2048, budget / block_words / panel * panel);
        width_ = even_piece(product_.columns, widest, panel);
        const Index rows_in_memory = buffer_words / width_ / chunk_rows * chunk_rows;
        band_rows_ = sink_ && !is_one_pass() ? even_piece(product_.rows, rows_in_memory, chunk_rows) : product_.rows;
    }

    [[nodiscard]] bool is_one_pass() const { return depth_ == product_.depth; }

    void run_block(Index band, Index column, Index k) const {
        const Index depth = std::min(depth_, product_.depth - k);
        const Index columns = std::min(width_, product_.columns - column);
        const Index first_word = product_.packed_b.data ? words_in(k, format_) : 0;
        const Run run{0, static_cast<std::int32_t>(first_word), static_cast<std::int32_t>(words_in(depth, format_))};
        TileProduct tiles{.format = format_,
                          .columns = columns,
                          .runs = {&run, 1},
                          .b = panels(k, column, depth, columns),
                          .c_stride = sink_ ? columns : product_.c_stride,
                          .adds = k > 0 || (product_.adds && !sink_)};

        const Index end = std::min(band + band_rows_, product_.rows);
        for (Index row = band; row < end; row += tiles.rows) {
            tiles.rows = end - row < chunk_rows * 5 / 4 ? end - row : chunk_rows;
            point_at_a(tiles, row, k, depth);
            tiles.c = sink_ ? memory_.c.data() + (is_one_pass() ? 0 : (row - band) * columns)
                            : product_.c + row * product_.c_stride + column;
            tiles.prefetched = needed_next(row, tiles.rows, k, depth);
            run_chunk(tiles, row + tiles.rows < end ? product_.a.from(row + tiles.rows, k) : MatrixView{}, depth);
            if (sink_ && k + depth == product_.depth) sink_->take({tiles.c, columns, row, column, tiles.rows, columns});
        }
    }

    [[nodiscard]] Panels panels(Index k, Index column, Index depth, Index columns) const {
        if (product_.packed_b.data) return product_.packed_b.from(column);
        const MatrixView b = product_.b.from(k, column);
        return packs_b_ ? pack(b, depth, columns, format_, memory_.b.data()) : Panels::in_place(b.data, b.stride);
    }

    void point_at_a(TileProduct& tiles, Index row, Index k, Index depth) const {
        const MatrixView a = product_.a.from(row, k);
        tiles.a = packs_a_ ? memory_.a.data() : a.data;
        if (packs_a_) {
            tiles.a_stride = in_odd_lines(words_in(depth, format_));
            pack_rows(a, tiles.rows, depth, format_, memory_.a.data(), tiles.a_stride);
        } else {
            tiles.a_stride = a.transposed ? 1 : a.stride;
            tiles.a_step = a.transposed ? a.stride : 1;
        }
    }

    /// Of an operand that comes from memory in whole rows, what a chunk should fetch for those after it.
    [[nodiscard]] std::span<const Word> needed_next(Index row, Index rows, Index k, Index depth) const {
        const auto part = [](MatrixView matrix, Index lines, Index first, Index end) -> std::span<const Word> {
            if (lines * matrix.stride < 4 * buffer_words || first >= lines) return {};
            return {matrix.data + first * matrix.stride, matrix.data + std::min(end, lines - 1) * matrix.stride};
        };
        if (packs_a_ && !product_.a.transposed && depth == product_.a.stride)
            return part(product_.a, product_.rows, row + rows, row + 2 * rows);

        const auto share_of_next_block = [&](MatrixView matrix) {
            return part(matrix, product_.depth, k + depth + depth * row / product_.rows,
                        k + depth + depth * (row + rows) / product_.rows);
        };
        if (band_rows_ < product_.rows) return {};
        if (product_.a.transposed && product_.rows == product_.a.stride && width_ == product_.columns &&
            product_.rows > 2 * width_)
            return share_of_next_block(product_.a);
        if (!product_.packed_b.data && !product_.b.transposed && width_ == product_.b.stride)
            return share_of_next_block(product_.b);
        return {};
    }

    /// Panel by panel, where the next panel or the next chunk of A has to come from further away.
    void run_chunk(const TileProduct& tiles, MatrixView next_a, Index depth) const {
        const Index words = tiles.runs.front().depth;
        const bool fetches_a = packs_a_ && next_a.data && next_a.transposed && product_.depth * next_a.stride > 1 << 18;
        const bool fetches_b = product_.packed_b.data && tiles.rows > few && tiles.b.depth * product_.columns > 1 << 17;
        if (!fetches_a && !fetches_b) {
            multiply(tiles);
            return;
        }

        const Index width = panel_width();
        const Index count = divide_up(tiles.columns, width);
        TileProduct one = tiles;
        for (Index i = 0; i < count; ++i) {
            for (Index k = depth * i / count; fetches_a && k < depth * (i + 1) / count; ++k)
                for (Index row = 0; row < chunk_rows; row += line_floats)
                    __builtin_prefetch(next_a.from(row, k).data, 0, 2);
            const Index next = (i + 1) % count * width;
            const Index next_width = std::min(width, round_up(tiles.columns - next, vector_lanes()));
            const size_t share = tiles.prefetched.size() / count;
            one.prefetched = tiles.prefetched.subspan(i * share, share);
            if (fetches_b)
                one.prefetched = {tiles.b.from(next).data + tiles.runs.front().b * next_width,
                                  static_cast<size_t>(words * next_width)};
            one.b = tiles.b.from(i * width);
            one.c = tiles.c + i * width;
            one.columns = std::min(width, tiles.columns - i * width);
            multiply(one);
        }
    }

    const Product& product_;
    const BlockSink* sink_;
    Buffers& memory_ = thread_memory<Buffers>();

    Format format_{};
    bool packs_a_ = false;
    bool packs_b_ = false;
    bool has_long_strides_ = false;  ///< Whether an operand is read where it lies, with a new line for each k.

    Index band_rows_ = 0;
    Index width_ = 0;
    Index depth_ = 0;
};

}  // namespace

void multiply_in_blocks(const Product& product, const BlockSink* sink) {
    if (product.rows > 0 && product.columns > 0 && product.depth > 0) BlockedProduct(product, sink).run();
}

void multiply(const Product& product) {
    for (Index row = 0; product.depth == 0 && !product.adds && row < product.rows; ++row)
        std::fill_n(product.c + row * product.c_stride, product.columns, 0);
    multiply_in_blocks(product, nullptr);
}

}  // namespace lamina::cpu
