#pragma once

// The CPU takes a loop in tiles that fit its nearest cache. Operands are gathered and converted tile by tile, so each
// formula is a plain vectorised loop, compiled once for each arithmetic type.

#include <lamina/framework/core/host_vector.h>
#include <lamina/framework/tensor/bfloat16.h>
#include <lamina/framework/tensor/convert.h>
#include <lamina/framework/tensor/strided/loop.h>

namespace lamina::strided {

inline constexpr Index tile_size = 2048;

/// For tiles that need no buffer. Starting one costs about as much as computing a thousand elements.
inline constexpr Index long_tile_size = 16384;

/// Loops take bf16 as its bits, to save a pass of conversion.
using Bf16Bits = std::uint16_t;

template <class T, class Stored>
[[gnu::always_inline]] inline T value_of(Stored stored) {
    if constexpr (std::is_same_v<Stored, T>)
        return stored;
    else
        return widened({stored});
}

/// A rectangle of a nest's two innermost axes.
struct Tile {
    Axis rows;
    Axis columns;
    Offsets offsets;
    Index position;  ///< Of its first element, in row-major order.

    [[nodiscard]] Index size() const { return rows.extent * columns.extent; }
};

class Tiling {
public:
    /// Into tiles of at most `most_columns`, and of as many rows as make at most `most_elements`.
    Tiling(const Nest& nest, Index most_columns, Index most_elements);

    [[nodiscard]] Index count() const { return count_; }
    [[nodiscard]] Index width() const { return width_; }
    [[nodiscard]] Index area() const { return height_ * width_; }
    [[nodiscard]] Tile at(Index index, const Offsets& origin = start) const;

private:
    static constexpr Offsets start{};

    Nest outer_;
    Axis columns_;
    Axis rows_;
    Index width_;
    Index height_;
    Index across_;
    Index down_;
    Index count_;
};

/// One operand's values in a tile.
struct TileRows {
    const void* data = nullptr;
    Index stride = 0;      ///< In elements.
    bool repeats = false;  ///< Whether each row has one value, which stands for all of its columns.
};

/// Whether an operand's rows are worth reading as `TileRows`. Values that lie side by side are quick to gather, and
/// often the same for many tiles, so their rows must be longer, and more so if they end within a cache line.
inline bool has_long_rows(const Axis& columns, size_t operand, Index element_bytes) {
    const Index bytes = columns.extent * element_bytes;
    if (columns.strides[operand] == 0) return bytes >= cache_line;
    return columns.strides[operand] == 1 && bytes >= (bytes % cache_line == 0 ? 2 : 8) * cache_line;
}

/// Room for a tile of any type.
struct alignas(64) TileBuffer {
    std::array<std::byte, tile_size * sizeof(double)> bytes;
};

/// Whether a loop's results should go around the caches. Whoever writes them then calls `finish_streaming`.
bool streams(const Loop& loop);

/// One thread's access to one operand, as dense tiles of another type.
class TilePort {
public:
    TilePort(const Loop& loop, size_t operand, DataType seen_as);

    /// For writing the loop's mirror, if it has one.
    static TilePort to_mirror(const Loop& loop, DataType seen_as) {
        return {loop, max_operands - 1, seen_as,
                loop.mirror() ? static_cast<std::byte*>(loop.mirror()->data) : nullptr};
    }

    /// Valid until the next call.
    const void* read(const Tile& tile);

    /// The same, but long rows stay where they are if they need no conversion.
    TileRows read_rows(const Tile& tile);

    /// Where to put the values for `write`: the tensor itself, if they need no conversion or scattering.
    void* room_for(const Tile& tile);
    void write(const Tile& tile, const void* values);

private:
    TilePort(const Loop& loop, size_t operand, DataType seen_as, std::byte* data);

    [[nodiscard]] std::byte* start_of(const Tile& tile) const {
        return data_ + tile.offsets[operand_] * element_bytes_;
    }
    [[nodiscard]] bool is_dense(const Tile& tile) const;

    size_t operand_;
    std::byte* data_;
    Index element_bytes_ = 0;
    Converter widen_ = nullptr;
    Converter narrow_ = nullptr;
    bool streams_ = false;

    // A broadcast input gives the same tile again and again.
    const void* held_ = nullptr;
    std::array<Index, 5> held_place_{};

    TileBuffer gathered_;
    TileBuffer converted_;
};

/// Copies a tile from a loop's input to its output, bit for bit.
void move_tile(const Loop& loop, const Tile& tile, bool streams);

}  // namespace lamina::strided
