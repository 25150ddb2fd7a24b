#pragma once

// A product in tiles whose sums stay in registers. For each k, a tile loads one row of a panel of B, and multiplies it
// by one broadcast word of A for each of its rows. `Set` says what a word holds.

#include <lamina/cpu/product/routines.h>
#include <lamina/framework/core/host_vector.h>

#include <algorithm>
#include <array>
#include <utility>

namespace lamina::cpu::inline LAMINA_VECTORS {

inline constexpr int panel_vectors = vector_registers == 32 ? 4 : 2;

/// The `Set` for words that are floats.
struct FloatWords {
    // Tuning for some processors would keep the compiler from fusing them.
    static Vector multiply_add(Vector a, Vector b, Vector sum) {
#ifdef __AVX512F__
        return _mm512_fmadd_ps(a, b, sum);
#elif defined(__FMA__)
        return _mm256_fmadd_ps(a, b, sum);
#else
        return a * b + sum;
#endif
    }
};

inline Vector load_up_to(const float* from, Index count) {
    return count < lanes ? load_first(from, count) : load(from);
}

inline void store_up_to(float* to, Vector vector, Index count) {
    count < lanes ? store_first(to, vector, count) : store(to, vector);
}

/// One panel of B, and the columns of C that it gives.
struct PanelPass {
    const Word* b;
    Index b_stride;
    float* c;
    Index last_lanes;  ///< How many of the last vector's are columns.
    const Word* next_line;
    Index lines_left;  ///< To prefetch.
};

template <class Set, int rows, int vectors>
class Tile {
public:
    [[gnu::flatten]] static void multiply(const TileProduct& product, PanelPass& pass, Index first, Index count) {
        for (Index row = first; row < first + count * rows; row += rows) {
            Tile tile(product, row);
            for (const Run& run : product.runs) tile.add(run, product.a_step, pass);
            tile.finish(product, pass, row);
        }
    }

private:
    /// A small tile deals the depth out to several sets of sums, so as not to wait for each addition.
    static constexpr int ways = std::clamp(8 / (rows * vectors), 1, 4);

    Tile(const TileProduct& product, Index row) {
        unrolled<rows>([&](int i) {
            a_[i] = product.a + (product.a_rows ? product.a_rows[row + i] : (row + i) * product.a_stride);
        });
        unrolled<ways>([&](int way) { each([&](int i, int j) { sums_[way][i][j] = Vector{}; }); });
    }

    template <class Body>
    static void each(const Body& body) {
        unrolled<rows>([&](int i) { unrolled<vectors>([&](int j) { body(i, j); }); });
    }

    void add(const Run& run, Index a_step, PanelPass& pass) {
        const Index b_stride = pass.b_stride;
        const Word* b = pass.b + run.b * b_stride;
        Index at = run.a;
        const auto step = [&](int way) {
            Vectors<vectors> right;
            unrolled<vectors>([&](int j) { right[j] = load(b + j * lanes); });
            unrolled<rows>([&](int i) {
                const Vector left = splat(a_[i][at]);
                unrolled<vectors>(
                    [&](int j) { sums_[way][i][j] = Set::multiply_add(left, right[j], sums_[way][i][j]); });
            });
            at += a_step;
            b += b_stride;
        };

        Index left = run.depth;
        if constexpr (ways > 1) {
            for (; left >= ways; left -= ways) unrolled<ways>(step);
        } else if (pass.lines_left > 0) {
            const Index lines = std::min(left, pass.lines_left);
            const Word* line = pass.next_line;
            pass.next_line += lines * line_floats;
            pass.lines_left -= lines;
            left -= lines;
            for (const Word* const end = pass.next_line; line != end; line += line_floats) {
                __builtin_prefetch(line, 0, 2);
                step(0);
            }
        }
        for (; left > 0; --left) step(0);
    }

    void finish(const TileProduct& product, const PanelPass& pass, Index row) {
        unrolled<ways - 1>([&](int way) { each([&](int i, int j) { sums_[0][i][j] += sums_[way + 1][i][j]; }); });
        const std::int32_t* const c_rows = product.c_rows;
        const Index c_stride = product.c_stride;
        const Index last_lanes = pass.last_lanes;
        float* const c = pass.c;
        const auto put = [&](bool adds) {
            unrolled<rows>([&](int i) {
                float* const start = c + (c_rows ? c_rows[row + i] : (row + i) * c_stride);
                unrolled<vectors>([&](int j) {
                    float* const to = start + j * lanes;
                    const Index count = j + 1 < vectors ? lanes : last_lanes;
                    store_up_to(to, adds ? sums_[0][i][j] + load_up_to(to, count) : sums_[0][i][j], count);
                });
            });
        };
        product.adds ? put(true) : put(false);
    }

    std::array<const Word*, rows> a_;
    std::array<std::array<Vectors<vectors>, rows>, ways> sums_;
};

/// All the rows for one panel, in tiles of nearly equal height.
template <class Set, int vectors>
void multiply_panel(const TileProduct& product, PanelPass& pass) {
    constexpr int tallest = vectors == panel_vectors ? 6 : 8;
    static constexpr auto by_height = []<int... less>(std::integer_sequence<int, less...>) {
        return std::array{&Tile<Set, less + 1, vectors>::multiply...};
    }(std::make_integer_sequence<int, tallest>());

    const Index tiles = (product.rows + tallest - 1) / tallest;
    const Index height = tiles == 1 ? product.rows : product.rows / tiles;
    const Index taller = product.rows - tiles * height;
    if (taller > 0) by_height[height](product, pass, 0, taller);
    by_height[height - 1](product, pass, taller * (height + 1), tiles - taller);
}

template <class Set>
[[gnu::flatten]] void multiply_tiles(const TileProduct& product) {
    constexpr Index width = panel_vectors * lanes;
    static constexpr auto by_vectors = []<int... less>(std::integer_sequence<int, less...>) {
        return std::array{&multiply_panel<Set, less + 1>...};
    }(std::make_integer_sequence<int, panel_vectors>());

    PanelPass pass{};
    pass.next_line = product.prefetched.data();
    pass.lines_left = static_cast<Index>(product.prefetched.size() / line_floats);
    for (Index column = 0; column < product.columns && product.rows > 0; column += width) {
        const Index columns = std::min(width, product.columns - column);
        const Index vectors = divide_up(columns, lanes);
        pass.b = product.b.from(column).data;
        pass.b_stride = product.b.stride ? product.b.stride : vectors * lanes;
        pass.c = product.c + column;
        pass.last_lanes = columns - (vectors - 1) * lanes;
        by_vectors[vectors - 1](product, pass);
    }
}

}  // namespace lamina::cpu::inline LAMINA_VECTORS
