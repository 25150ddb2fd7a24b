#pragma once

#include <lamina/operators/rearrangement/index_map_op.h>

namespace lamina {

/// What becomes of a tile that reaches past the edge of the image.
enum class Overhang : std::uint8_t {
    Auto,  ///< Pad along an axis whose stride is the tile's size; otherwise drop.
    Pad,
    Drop,
};

/// The keys that the two directions share. An empty stride is the tile's size.
void tiling_fields(Fields& fields, Axes& stride, Overhang& overhang);

/// Cuts each channels-last image into tiles, row by row, and makes each tile a sample.
class ShapeToBatchOp final : public IndexMapOp {
public:
    explicit ShapeToBatchOp(Axes tile = {}, Axes stride = {}, Overhang overhang = Overhang::Auto)
        : tile_(std::move(tile)), stride_(std::move(stride)), overhang_(overhang) {}

    [[nodiscard]] std::string_view type() const override { return "shape_to_batch"; }

protected:
    void fields(Fields& fields) override;
    void configure() override;

private:
    Axes tile_;
    Axes stride_;
    Overhang overhang_;
};

/// The transpose: adds the tiles into images of `size`.
class BatchToShapeOp final : public IndexMapOp {
public:
    explicit BatchToShapeOp(Axes size = {}, Axes stride = {}, Overhang overhang = Overhang::Auto)
        : size_(std::move(size)), stride_(std::move(stride)), overhang_(overhang) {}

    [[nodiscard]] std::string_view type() const override { return "batch_to_shape"; }

protected:
    void fields(Fields& fields) override;
    void configure() override;

private:
    Axes size_;
    Axes stride_;
    Overhang overhang_;
};

}  // namespace lamina
