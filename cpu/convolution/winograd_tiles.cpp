#include <lamina/cpu/convolution/methods.h>
#include <lamina/cpu/convolution/winograd_tiles.h>
#include <lamina/framework/core/host_cache.h>

namespace lamina::cpu {
namespace {

/// Pieces of 3x3 take a quarter of the products for each pixel, so only a window that would need four has a larger one.
Index taps_in_piece(const WindowGeometry& window) {
    const auto [least, most] = std::minmax(window.rows.size, window.columns.size);
    return least > 3 && most <= 5 ? 5 : 3;
}

}  // namespace

WinogradTiles::WinogradTiles(const Convolution& convolution)
    : convolution_(convolution),
      taps_(taps_in_piece(convolution.window)),
      side_(source_side + 1 - taps_),
      planes_(convolution.result_side(convolution.window.planes)),
      height_(convolution.result_side(convolution.window.rows)),
      width_(convolution.result_side(convolution.window.columns)),
      down_(divide_up(height_, side_)),
      across_(divide_up(width_, side_)) {
    const WindowGeometry& window = convolution.window;
    for (Index plane = 0; plane < window.planes.size; ++plane)
        for (Index row = 0; row < window.rows.size; row += taps_)
            for (Index column = 0; column < window.columns.size; column += taps_)
                pieces_.push_back({plane, row, column});
}

bool WinogradTiles::suit(const Convolution& convolution) {
    const auto is_dense = [](const WindowAxis& axis) {
        return axis.size >= 3 && axis.stride == 1 && axis.dilation == 1;
    };
    const WindowGeometry& window = convolution.window;
    if (convolution.filters.groups > 1 || !is_dense(window.rows) || !is_dense(window.columns)) return false;

    // Each piece has its own transform of the source, and a thread holds those of a whole band.
    constexpr Index most_depth = 4096;
    const Index taps = taps_in_piece(window);
    const Index in_plane = divide_up(window.rows.size, taps) * divide_up(window.columns.size, taps);
    return in_plane == 1 || in_plane * window.planes.size * convolution.filters.channels <= most_depth;
}

std::optional<Index> WinogradTiles::tap_of(const Piece& piece, Index cell) const {
    const WindowGeometry& window = convolution_.window;
    const Index row = piece.row + cell / taps_;
    const Index column = piece.column + cell % taps_;
    if (row >= window.rows.size || column >= window.columns.size) return std::nullopt;
    return (piece.plane * window.rows.size + row) * window.columns.size + column;
}

Index WinogradTiles::pitch_of(Index floats) {
    const Index lines = divide_up(floats, line_floats);
    return (lines % 8 == 0 ? lines + 1 : lines) * line_floats;
}

double WinogradTiles::cost() const {
    constexpr Index transform_cost = 400;
    const Filters& filters = convolution_.filters;
    const Index source_vectors = std::ssize(pieces_) * divide_up(filters.channels, vector_lanes());
    const Index result_vectors = divide_up(filters.columns, vector_lanes());
    return static_cast<double>(count()) *
           static_cast<double>(points * depth() * result_vectors + transform_cost * (source_vectors + result_vectors));
}

WinogradTiles::Cells<const float> WinogradTiles::sources(const Tile& tile, const Slice& slice,
                                                         const float* outside) const {
    const WindowGeometry& window = convolution_.window;
    const auto padding = [&](const WindowAxis& axis) {
        return convolution_.is_reversed ? axis.size - 1 - axis.before : axis.before;
    };
    const Piece& piece = slice.piece;
    const Index top = tile.row + piece.row - padding(window.rows);
    const Index left = tile.column + piece.column - padding(window.columns);
    const Index height = convolution_.source_side(window.rows);
    const Index width = convolution_.source_side(window.columns);
    const Index pitch = convolution_.filters.channels;

    Cells<const float> cells;
    cells.fill(outside);
    const std::optional<Index> plane = convolution_.source_of(window.planes, tile.plane % planes_, piece.plane);
    if (!plane) return cells;
    const Index first_row = (tile.plane / planes_ * convolution_.source_side(window.planes) + *plane) * height + top;
    const float* const source = convolution_.source_data() + slice.channel;
    const Index rows = std::min({source_side, window.rows.size - piece.row + side_ - 1, height - top});
    const Index columns = std::min({source_side, window.columns.size - piece.column + side_ - 1, width - left});
    for (Index i = std::max<Index>(-top, 0); i < rows; ++i)
        for (Index j = std::max<Index>(-left, 0); j < columns; ++j)
            cells[i * source_side + j] = source + ((first_row + i) * width + left + j) * pitch;
    return cells;
}

void WinogradTiles::transform_sources(const Tile& tile, Index first, Index count, const float* zeros, float* row,
                                      Index point_stride) const {
    const WinogradLoops::ToPoints transform = transforms().from_source;
    for_each_slice(first, count, [&](const Slice& slice) {
        transform(sources(tile, slice, zeros).data(), side_ * convolution_.filters.channels, slice.channels,
                  row + slice.offset, point_stride);
    });
}

double winograd_cost(const Convolution& convolution) {
    if (!WinogradTiles::suit(convolution)) return std::numeric_limits<double>::infinity();

    // For each vector of 36, to transform it or else to fetch it from memory.
    constexpr Index weight_cost = 500;
    const WinogradTiles tiles(convolution);
    const Index weights = tiles.depth() * divide_up(convolution.filters.columns, vector_lanes());
    return tiles.cost() + static_cast<double>(weights * weight_cost);
}

}  // namespace lamina::cpu
