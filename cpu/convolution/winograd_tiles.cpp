#include <lamina/cpu/convolution/methods.h>
#include <lamina/cpu/convolution/winograd_tiles.h>

namespace lamina::cpu {

WinogradTiles::WinogradTiles(const Convolution& convolution)
    : convolution_(convolution),
      taps_(convolution.window.rows.size),
      side_(source_side + 1 - taps_),
      planes_(convolution.result_side(convolution.window.planes)),
      height_(convolution.result_side(convolution.window.rows)),
      width_(convolution.result_side(convolution.window.columns)),
      down_(divide_up(height_, side_)),
      across_(divide_up(width_, side_)) {}

bool WinogradTiles::suit(const Convolution& convolution) {
    const auto is_dense = [&](const WindowAxis& axis) {
        return (axis.size == 3 || axis.size == 5) && axis.size == convolution.window.rows.size && axis.stride == 1 &&
               axis.dilation == 1;
    };
    return convolution.filters.groups == 1 && is_dense(convolution.window.rows) && is_dense(convolution.window.columns);
}

Index WinogradTiles::pitch_of(Index floats) {
    const Index lines = divide_up(floats, line_floats);
    return (lines % 8 == 0 ? lines + 1 : lines) * line_floats;
}

double WinogradTiles::cost() const {
    constexpr Index transform_cost = 400;
    const Filters& filters = convolution_.filters;
    const Index plane_taps = convolution_.window.planes.size;
    const Index source_vectors = plane_taps * divide_up(filters.channels, vector_lanes());
    const Index result_vectors = divide_up(filters.columns, vector_lanes());
    return static_cast<double>(count()) * static_cast<double>(points * plane_taps * filters.channels * result_vectors +
                                                              transform_cost * (source_vectors + result_vectors));
}

WinogradTiles::Cells<const float> WinogradTiles::sources(const Tile& tile, Index plane_tap, Index channel,
                                                         const float* outside) const {
    const WindowGeometry& window = convolution_.window;
    const auto padding = [&](const WindowAxis& axis) {
        return convolution_.is_reversed ? axis.size - 1 - axis.before : axis.before;
    };
    const Index top = tile.row - padding(window.rows);
    const Index left = tile.column - padding(window.columns);
    const Index height = convolution_.source_side(window.rows);
    const Index width = convolution_.source_side(window.columns);
    const Index pitch = convolution_.filters.channels;

    Cells<const float> cells;
    cells.fill(outside);
    const std::optional<Index> plane = convolution_.source_of(window.planes, tile.plane % planes_, plane_tap);
    if (!plane) return cells;
    const Index first_row = (tile.plane / planes_ * convolution_.source_side(window.planes) + *plane) * height + top;
    const float* const source = convolution_.source_data() + channel;
    for (Index i = std::max<Index>(-top, 0); i < std::min(source_side, height - top); ++i)
        for (Index j = std::max<Index>(-left, 0); j < std::min(source_side, width - left); ++j)
            cells[i * source_side + j] = source + ((first_row + i) * width + left + j) * pitch;
    return cells;
}

double winograd_cost(const Convolution& convolution) {
    if (!WinogradTiles::suit(convolution)) return std::numeric_limits<double>::infinity();

    // For each vector of 36, to transform it or else to fetch it from memory.
    constexpr Index weight_cost = 500;
    const Filters& filters = convolution.filters;
    const Index weights =
        convolution.window.planes.size * filters.channels * divide_up(filters.columns, vector_lanes());
    return WinogradTiles(convolution).cost() + static_cast<double>(weights * weight_cost);
}

}  // namespace lamina::cpu
