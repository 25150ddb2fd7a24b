#pragma once

#include <lamina/cpu/product/tiles.h>

namespace lamina::cpu::inline LAMINA_VECTORS {

/// Does a Packing a vector at a time or, if it transposes, a square of vectors. `Set` makes any pairs.
template <class Set, Packing::Pairs pairs>
class Packer {
public:
    [[gnu::flatten]] static void pack(const Packing& packing) {
        const Packer packer(packing);
        packing.transposes ? packer.copy_transposed() : packer.copy();
    }

private:
    using Square = Vectors<lanes>;
    static constexpr Index panel_width = panel_vectors * lanes;

    /// Where a vector's worth of columns goes.
    struct Strip {
        Word* top;
        Index stride;
        Index lanes;
    };

    explicit Packer(const Packing& packing)
        : packing_(packing),
          lines_(pairs == Packing::Pairs::AcrossLines ? divide_up(packing.lines, 2) : packing.lines),
          length_(pairs == Packing::Pairs::AlongLines ? divide_up(packing.length, 2) : packing.length) {}

    [[nodiscard]] Vector floats(Index line, Index first) const {
        return load_up_to(packing_.source + line * packing_.source_stride + first,
                          std::max<Index>(packing_.length - first, 0));
    }

    [[nodiscard]] Vector words(Index line, Index first) const {
        if constexpr (pairs == Packing::Pairs::AlongLines)
            return Set::pair_neighbours(floats(line, 2 * first), floats(line, 2 * first + lanes));
        else if constexpr (pairs == Packing::Pairs::AcrossLines)
            return Set::pair_lanes(floats(2 * line, first),
                                   2 * line + 1 < packing_.lines ? floats(2 * line + 1, first) : Vector{});
        else
            return floats(line, first);
    }

    [[nodiscard]] Strip strip_at(Index column, Index rows, Index columns) const {
        if (const Index stride = packing_.destination_stride)
            return {packing_.destination + column, stride, std::min(lanes, columns - column)};
        const Index panel = column / panel_width * panel_width;
        return {packing_.destination + panel * rows + (column - panel),
                std::min(panel_width, round_up(columns - panel, lanes)), lanes};
    }

    // Several lines at a time, which keeps as many streams of memory going.
    void copy() const {
        constexpr Index together = 8;
        for (Index top = 0; top < lines_; top += together)
            for (Index first = 0; first < length_; first += lanes) {
                const Strip strip = strip_at(first, lines_, length_);
                for (Index line = top; line < std::min(top + together, lines_); ++line)
                    store_up_to(strip.top + line * strip.stride, words(line, first), strip.lanes);
            }
    }

    void copy_transposed() const {
        for (Index top = 0; top < lines_; top += lanes) {
            const Strip strip = strip_at(top, length_, lines_);
            for (Index first = 0; first < length_; first += lanes) {
                Square square;
                unrolled<lanes>([&](int i) { square[i] = top + i < lines_ ? words(top + i, first) : Vector{}; });
                transpose<lanes / 2>(square, std::make_integer_sequence<int, lanes>());
                unrolled<lanes>([&](int i) {
                    if (first + i < length_)
                        store_up_to(strip.top + (first + i) * strip.stride, square[i], strip.lanes);
                });
            }
        }
    }

    /// Exchanges the blocks off the diagonal, from those of `size` down to single values.
    template <int size, int... lane>
    static void transpose(Square& square, std::integer_sequence<int, lane...> all) {
        unrolled<lanes>([&](int i) {
            if (i & size) return;
            const Vector upper = square[i];
            const Vector lower = square[i | size];
            square[i] = __builtin_shufflevector(upper, lower, (lane & size ? lanes + lane - size : lane)...);
            square[i | size] = __builtin_shufflevector(upper, lower, (lane & size ? lanes + lane : lane + size)...);
        });
        if constexpr (size > 1) transpose<size / 2>(square, all);
    }

    Packing packing_;
    Index lines_;   ///< Of words.
    Index length_;  ///< In words.
};

/// Those in fp32, for the instructions that the including source is compiled for.
inline constexpr Routines compiled_routines{lanes, panel_vectors * lanes, multiply_tiles<FloatWords>,
                                            Packer<FloatWords, Packing::Pairs::None>::pack};

}  // namespace lamina::cpu::inline LAMINA_VECTORS
