#include <lamina/framework/core/fail.h>
#include <lamina/serialization/pictures.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace lamina {
namespace {

using Colour = std::array<int, 3>;

constexpr int white = 255;

/// As doubles on the host, shaped [samples, channels, height, width].
Tensor planes_of(const TensorView& tensor) {
    if (tensor.shape.rank() != 4 || tensor.empty())
        fail("pictures need a tensor with four axes, none of them empty; this one is shaped {}",
             to_string(tensor.shape));
    Tensor values = Tensor::copy_of(tensor, DataType::F64);
    if (!std::ranges::all_of(values.values<double>(), [](double value) { return std::isfinite(value); }))
        fail("the tensor holds NaN or an infinity, which a picture cannot show");
    if (tensor.layout == Layout::ChannelsFirst) return values;
    return permuted(values, std::array<size_t, 4>{0, 3, 1, 2});
}

/// 255 times the share of the way from `low` to `high`, rounded down. Long doubles neither overflow nor round it.
int level(long double value, long double low, long double high) {
    if (high == low) return 0;
    return value == high ? white : static_cast<int>(white * (value - low) / (high - low));
}

template <class Paint>
PictureGrid painted(const TensorView& planes, Index channels, const Paint& paint) {
    PictureGrid grid{.cells = std::vector(planes.shape[0] * planes.shape[1],
                                          Picture::black(planes.shape[2], planes.shape[3], channels)),
                     .columns = planes.shape[1]};
    const double* value = planes.values<double>().data();
    for (Picture& cell : grid.cells)
        for (auto pixel = cell.pixels.begin(); pixel != cell.pixels.end(); pixel += channels)
            std::copy_n(paint(*value++).begin(), channels, pixel);
    return grid;
}

void require_within(Index value, Index least, std::string_view name) {
    if (value < least || value > max_elements)
        fail("the {} must be from {} to {}, not {}", name, least, max_elements, value);
}

Index checked_bytes(Index height, Index width, Index channels) {
    if (channels != 1 && channels != 3) fail("a picture has 1 or 3 channels, not {}", channels);
    if (height < 1 || width < 1) fail("a picture of {} by {} pixels is empty", width, height);
    if (height > max_elements / channels / width) fail("a picture of {} by {} pixels is too large", width, height);
    return height * width * channels;
}

}  // namespace

Picture Picture::black(Index height, Index width, Index channels) {
    return {height, width, channels, std::vector<std::uint8_t>(checked_bytes(height, width, channels))};
}

void Picture::check() const {
    if (const Index bytes = checked_bytes(height, width, channels); bytes != std::ssize(pixels))
        fail("a picture of {} by {} pixels needs {} bytes, but has {}", width, height, bytes, pixels.size());
}

PictureGrid grey_pictures(const TensorView& tensor) {
    const Tensor planes = planes_of(tensor);
    const auto range = tensor.type == DataType::U8 ? std::ranges::minmax_result<double>{0, white}
                                                   : std::ranges::minmax(planes.values<double>());
    return painted(planes, 1, [&](double value) { return Colour{level(value, range.min, range.max)}; });
}

PictureGrid signed_pictures(const TensorView& tensor) {
    const Tensor planes = planes_of(tensor);
    const auto range = std::ranges::minmax(planes.values<double>());
    const double largest = std::max(-range.min, range.max);
    return painted(planes, 3, [&](double value) {
        const int q = level(std::abs(value), 0, largest);
        return value < 0 ? Colour{white - q, white, white - q} : Colour{white - q / 2, white - q, white - q / 2};
    });
}

Picture mosaic(const PictureGrid& grid, const MosaicOptions& options) {
    if (grid.cells.empty()) fail("a mosaic needs at least one picture");
    require_within(grid.columns, 1, "number of columns");
    require_within(options.column_gap, 0, "gap between columns");
    require_within(options.row_gap, 0, "gap between rows");
    const Picture& first = grid.cells.front();
    for (const Picture& cell : grid.cells) {
        cell.check();
        if (cell.height != first.height || cell.width != first.width || cell.channels != first.channels)
            fail("the pictures of a mosaic must have one size and one number of channels");
    }

    const Index down = first.height + options.row_gap;
    const Index across = first.width + options.column_gap;
    Picture whole = Picture::black(grid.rows() * down - options.row_gap, grid.columns * across - options.column_gap,
                                   first.channels);
    for (Index i = 0; i < std::ssize(grid.cells); ++i)
        for (Index row = 0; row < first.height; ++row)
            std::copy_n(&grid.cells[i].pixels[first.offset_of(row, 0)], first.width * first.channels,
                        &whole.pixels[whole.offset_of(i / grid.columns * down + row, i % grid.columns * across)]);

    if (!options.transpose_if_tall || whole.height <= 3 * whole.width) return whole;
    return redrawn(whole, whole.width, whole.height, [](Index row, Index column) { return std::pair(column, row); });
}

Picture enlarged(const Picture& picture, Index factor) {
    picture.check();
    require_within(factor, 1, "enlargement");
    return redrawn(picture, picture.height * factor, picture.width * factor,
                   [&](Index row, Index column) { return std::pair(row / factor, column / factor); });
}

}  // namespace lamina
