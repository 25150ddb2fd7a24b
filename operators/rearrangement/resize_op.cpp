#include <lamina/framework/core/fail.h>
#include <lamina/operators/rearrangement/resize_op.h>

#include <algorithm>
#include <numeric>

namespace lamina {
namespace {

Index resized(const Resizing& resizing, const Shape& image, size_t axis) {
    if (!resizing.size.empty()) return resizing.size[axis];
    const double side = static_cast<double>(image[axis]) * resizing.scale;
    if (side < 1) fail("a scale of {} leaves nothing of an image shaped {}", resizing.scale, to_string(image));
    return static_cast<Index>(std::min<double>(side, max_elements));
}

/// Output o lies at (origin + o * step) / denominator. Being whole numbers, these never round to the wrong pixel.
struct Spacing {
    Index origin;
    Index step;
    Index denominator;
};

Spacing spacing(Index input, Index output, bool interpolates, bool aligns_corners) {
    // Half a pixel more turns rounding down into rounding to the nearest.
    if (aligns_corners) return {interpolates ? 0 : output - 1, 2 * (input - 1), 2 * (output - 1)};
    // Interpolation lines up the centres of the pixels.
    if (interpolates) return {input - output, 2 * input, 2 * output};
    return {0, input, output};
}

AxisMap resize_axis(const Resizing& resizing, const Shape& image, size_t axis) {
    const int input = map_extent(image[axis]);
    const int output = map_extent(resized(resizing, image, axis));

    // Plain nearest serves where there is nothing to choose, and where the one output is the first corner.
    const bool is_plain = input == 1 || input == output || (resizing.align_corners && output == 1);
    const bool interpolates = !is_plain && resizing.method == ResizeMethod::Bilinear;
    const auto [origin, step, denominator] = spacing(input, output, interpolates, !is_plain && resizing.align_corners);

    const Index common = std::gcd(origin, std::gcd(step, denominator));
    map_extent(std::max(step * output, denominator * input) / common);
    return {.input = input,
            .size = output,
            .origin = map_extent(origin / common),
            .step = map_extent(step / common),
            .denominator = map_extent(denominator / common),
            .interpolates = interpolates};
}

}  // namespace

void ResizeOp::configure() {
    require_image();
    if (resizing_.size.empty() == (resizing_.scale == 0)) fail("give either a 'size' or a positive 'scale'");
    if (!resizing_.size.empty()) require_two_axes(resizing_.size, "size");

    const Shape& image = input_shape();
    const IndexMap map{resize_axis(resizing_, image, 0), resize_axis(resizing_, image, 1), map_extent(image[2])};
    set_map(map, {map.rows.size, map.columns.size, map.channels});
}

}  // namespace lamina
