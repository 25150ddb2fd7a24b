#include <lamina/framework/core/fail.h>
#include <lamina/operators/rearrangement/tiling_ops.h>

#include <numeric>

namespace lamina {
namespace {

AxisMap tile_axis(Index input, Index size, Index stride, Overhang overhang) {
    const bool pads = overhang == Overhang::Auto ? stride == size : overhang == Overhang::Pad;
    Index tiles = (pads ? divide_up(input - size, stride) : (input - size) / stride) + 1;
    if ((tiles - 1) * stride >= input) --tiles;  // The last would be all padding.
    map_extent(tiles * size);
    return {
        .input = map_extent(input), .tiles = map_extent(tiles), .size = map_extent(size), .stride = map_extent(stride)};
}

IndexMap tiling(const Shape& image, const Shape& tile, Axes stride, Overhang overhang) {
    if (stride.empty()) stride = {tile[0], tile[1]};
    require_two_axes(stride, "stride");
    if (tile[0] > image[0] || tile[1] > image[1])
        fail("a tile shaped {} does not fit in an image shaped {}", to_string(tile), to_string(image));

    // Pixels that always move together count as one with more channels, which makes for wider copies.
    const Index run = std::gcd(image[1], std::gcd(tile[1], stride[1]));
    return {tile_axis(image[0], tile[0], stride[0], overhang),
            tile_axis(image[1] / run, tile[1] / run, stride[1] / run, overhang), map_extent(image[2] * run)};
}

}  // namespace

void tiling_fields(Fields& fields, Axes& stride, Overhang& overhang) {
    fields.optional("stride", stride, positive_count);
    fields.choice("overhang", overhang, {"auto", "pad", "drop"});
}

void ShapeToBatchOp::fields(Fields& fields) {
    fields.required("tile", tile_, positive_count);
    tiling_fields(fields, stride_, overhang_);
}

void ShapeToBatchOp::configure() {
    require_image();
    require_two_axes(tile_, "tile");
    const Shape tile{tile_[0], tile_[1], input_shape().back()};
    set_map(tiling(input_shape(), tile, stride_, overhang_), tile);
}

void BatchToShapeOp::fields(Fields& fields) {
    fields.required("size", size_, positive_count);
    tiling_fields(fields, stride_, overhang_);
}

void BatchToShapeOp::configure() {
    require_image();
    require_two_axes(size_, "size");
    const Shape image{size_[0], size_[1], input_shape().back()};
    set_map(tiling(image, input_shape(), stride_, overhang_).transposed(), image);
}

}  // namespace lamina
