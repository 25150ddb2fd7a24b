#include <lamina/framework/tensor/strided/host_tiles.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

namespace lamina::strided {
namespace {

struct Side {
    std::byte* data;
    Index row_stride;
    Index column_stride;
};

Side side_of(std::byte* start, const Tile& tile, size_t operand) {
    return {start, tile.rows.strides[operand], tile.columns.strides[operand]};
}

Side side_of(TileBuffer& buffer, const Tile& tile) { return {buffer.bytes.data(), tile.columns.extent, 1}; }

/// Transposes four rows of four words.
void transpose_words(const std::byte* source, Index source_pitch, std::byte* target, Index target_pitch) {
    using Row [[gnu::vector_size(16), gnu::aligned(1), gnu::may_alias]] = std::uint32_t;
    const auto row = [&](Index i) -> Row { return *reinterpret_cast<const Row*>(source + i * source_pitch); };
    const auto put = [&](Index i, Row upper, Row lower) {
        *reinterpret_cast<Row*>(target + i * target_pitch) = __builtin_shufflevector(upper, lower, 0, 1, 4, 5);
        *reinterpret_cast<Row*>(target + (i + 1) * target_pitch) = __builtin_shufflevector(upper, lower, 2, 3, 6, 7);
    };
    const Row a = row(0);
    const Row b = row(1);
    const Row c = row(2);
    const Row d = row(3);
    put(0, __builtin_shufflevector(a, b, 0, 4, 1, 5), __builtin_shufflevector(c, d, 0, 4, 1, 5));
    put(2, __builtin_shufflevector(a, b, 2, 6, 3, 7), __builtin_shufflevector(c, d, 2, 6, 3, 7));
}

template <Index bytes>
void copy_runs(Side from, Side to, Index rows, Index columns, bool streams) {
    // The processor does not foresee short runs with gaps between them.
    constexpr Index lead = 4096;
    const bool has_gaps = columns > 0 && from.row_stride > columns;
    const Index rows_ahead = streams && has_gaps ? lead / (columns * bytes) : 0;
    for (Index row = 0; row < rows; ++row) {
        const std::byte* source = from.data + row * from.row_stride * bytes;
        if (rows_ahead > 0) prefetch_after(source, columns * bytes, rows_ahead * from.row_stride * bytes);
        copy_run(to.data + row * to.row_stride * bytes, source, columns * bytes, streams);
    }
}

/// Fills each row with one value.
template <Index bytes>
void repeat_values(Side from, Side to, Index rows, Index columns) {
    for (Index row = 0; row < rows; ++row) {
        std::array<std::byte, bytes> value{};
        std::memcpy(value.data(), from.data + row * from.row_stride * bytes, bytes);
        std::byte* target = to.data + row * to.row_stride * bytes;
#pragma GCC unroll 4
        for (Index i = 0; i < columns; ++i) std::memcpy(target + i * bytes, value.data(), bytes);
    }
}

template <Index bytes>
void copy_rectangle(Side from, Side to, Index rows, Index columns, bool streams) {
    if (bytes == 4 && from.row_stride == 1 && from.column_stride > 1 && to.column_stride == 1 && rows % 4 == 0 &&
        columns % 4 == 0) {
        for (Index row = 0; row < rows; row += 4)
            for (Index column = 0; column < columns; column += 4)
                transpose_words(from.data + (column * from.column_stride + row) * bytes, from.column_stride * bytes,
                                to.data + (row * to.row_stride + column) * bytes, to.row_stride * bytes);
        return;
    }
    // A loop over very few columns costs more than the copying.
    if (columns * bytes < 32 && rows > columns) {
        std::swap(rows, columns);
        std::swap(from.row_stride, from.column_stride);
        std::swap(to.row_stride, to.column_stride);
    }
    if (from.column_stride == 1 && to.column_stride == 1) return copy_runs<bytes>(from, to, rows, columns, streams);
    if (from.column_stride == 0 && to.column_stride == 1) return repeat_values<bytes>(from, to, rows, columns);
    for (Index row = 0; row < rows; ++row) {
        const std::byte* source = from.data + row * from.row_stride * bytes;
        std::byte* target = to.data + row * to.row_stride * bytes;
#pragma GCC unroll 4
        for (Index i = 0; i < columns; ++i)
            std::memmove(target + i * to.column_stride * bytes, source + i * from.column_stride * bytes, bytes);
    }
}

void copy_tile(const Side& from, const Side& to, const Tile& tile, Index element_bytes, bool streams = false) {
    constexpr std::array by_size{copy_rectangle<1>, copy_rectangle<2>, copy_rectangle<4>, copy_rectangle<8>};
    by_size[std::countr_zero(static_cast<size_t>(element_bytes))](from, to, tile.rows.extent, tile.columns.extent,
                                                                  streams);
}

/// Splits off the fastest digit of `index`, without the division where that is the only one.
Index take_digit(Index& index, Index base) {
    if (base == 1) return 0;
    if (index < base) return std::exchange(index, 0);
    return std::exchange(index, index / base) % base;
}

}  // namespace

Tiling::Tiling(const Nest& nest, Index most_columns, Index most_elements)
    : outer_(nest),
      columns_(outer_.take_innermost()),
      rows_(outer_.take_innermost()),
      width_(std::clamp<Index>(columns_.extent, 1, most_columns)),
      height_(std::max<Index>(std::min(rows_.extent, most_elements / width_), 1)),
      across_(divide_up(columns_.extent, width_)),
      down_(divide_up(rows_.extent, height_)),
      count_(outer_.size() * down_ * across_) {}

Tile Tiling::at(Index index, const Offsets& origin) const {
    const Index column = take_digit(index, across_) * width_;
    const Index row = take_digit(index, down_) * height_;
    const Index position = (index * rows_.extent + row) * columns_.extent + column;

    // Not summed within the tile: reading a vector back from narrower stores waits for all the stores before them.
    Offsets offsets;
    for (size_t i = 0; i < max_operands; ++i)
        offsets[i] = origin[i] + row * rows_.strides[i] + column * columns_.strides[i];
    for (const Axis* axis = outer_.end(); axis != outer_.begin();) {
        --axis;
        const Index steps = take_digit(index, axis->extent);
        for (size_t i = 0; i < max_operands; ++i) offsets[i] += steps * axis->strides[i];
    }
    return {.rows = {std::min(height_, rows_.extent - row), rows_.strides},
            .columns = {std::min(width_, columns_.extent - column), columns_.strides},
            .offsets = offsets,
            .position = position};
}

bool streams(const Loop& loop) {
    Index bytes = 0;
    for (const TensorRef tensor : loop.tensors()) bytes += tensor->bytes();
    const bool works_in_place = std::ranges::count(loop.tensors(), loop.tensors()[0]->data, &TensorView::data) > 1;
    // A formula's results must first go through a buffer, so streaming them pays later.
    if (!loop.only_moves()) bytes /= 2;
    return outgrows_caches(bytes) && !loop.blends() && !works_in_place && (loop.fold() == Fold::None || loop.mirror());
}

TilePort::TilePort(const Loop& loop, size_t operand, DataType seen_as)
    : TilePort(loop, operand, seen_as, operand < loop.tensors().size() ? loop.data(operand) : nullptr) {}

TilePort::TilePort(const Loop& loop, size_t operand, DataType seen_as, std::byte* data)
    : operand_(operand), data_(data) {
    if (!data) return;
    const DataType type = loop.type(operand);
    streams_ = streams(loop);
    element_bytes_ = size_of(type);
    if (type == seen_as) return;
    widen_ = converter(type, seen_as);
    narrow_ = converter(seen_as, type);
}

bool TilePort::is_dense(const Tile& tile) const {
    return (tile.columns.extent == 1 || tile.columns.strides[operand_] == 1) &&
           (tile.rows.extent == 1 || tile.rows.strides[operand_] == tile.columns.extent);
}

const void* TilePort::read(const Tile& tile) {
    if (!data_) return nullptr;
    const std::array place{tile.offsets[operand_], tile.rows.extent, tile.rows.strides[operand_], tile.columns.extent,
                           tile.columns.strides[operand_]};
    if (std::exchange(held_place_, place) == place) return held_;

    held_ = start_of(tile);
    if (!is_dense(tile)) {
        copy_tile(side_of(start_of(tile), tile, operand_), side_of(gathered_, tile), tile, element_bytes_);
        held_ = &gathered_;
    }
    if (widen_) widen_(std::exchange(held_, &converted_), &converted_, tile.size(), 1);
    return held_;
}

TileRows TilePort::read_rows(const Tile& tile) {
    if (!data_) return {};
    if (widen_ || !has_long_rows(tile.columns, operand_, element_bytes_)) return {read(tile), tile.columns.extent};
    return {start_of(tile), tile.rows.strides[operand_], tile.columns.strides[operand_] == 0};
}

void* TilePort::room_for(const Tile& tile) {
    if (narrow_) return &converted_;
    return is_dense(tile) && !streams_ ? start_of(tile) : gathered_.bytes.data();
}

void TilePort::write(const Tile& tile, const void* values) {
    const bool is_direct = is_dense(tile) && !streams_;
    std::byte* const dense = is_direct ? start_of(tile) : gathered_.bytes.data();
    if (narrow_)
        narrow_(values, dense, tile.size(), 1);
    else if (values != dense)
        std::memmove(dense, values, tile.size() * element_bytes_);
    if (!is_direct)
        copy_tile(side_of(gathered_, tile), side_of(start_of(tile), tile, operand_), tile, element_bytes_, streams_);
}

void move_tile(const Loop& loop, const Tile& tile, bool streams) {
    const Index bytes = size_of(loop.type(0));
    const auto side = [&](size_t operand) {
        return side_of(loop.data(operand) + tile.offsets[operand] * bytes, tile, operand);
    };
    copy_tile(side(1), side(0), tile, bytes, streams);
}

}  // namespace lamina::strided
