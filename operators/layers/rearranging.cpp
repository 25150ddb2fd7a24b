
#include <lamina/operators/layers/rearranging.h>
#include <lamina/operators/rearrangement/concat_op.h>
#include <lamina/operators/rearrangement/narrow_op.h>
#include <lamina/operators/rearrangement/reshape_op.h>
#include <lamina/operators/rearrangement/slice_op.h>

namespace lamina {

void Flatten::build(Layer& layer) { layer.host<ReshapeOp>(); }

void Reshape::fields(Fields& fields) { fields.required("shape", shape, ReshapeOp::extent_range); }

void Reshape::build(Layer& layer) const { layer.host<ReshapeOp>(shape); }

void Concat::build(Layer& layer) { layer.host<ConcatOp>(); }

void Slice::fields(Fields& fields) { fields.required("index", index); }

void Slice::build(Layer& layer) const { layer.host<SliceOp>(index); }

void Narrow::fields(Fields& fields) { narrowing_fields(*this, fields); }

void Narrow::build(Layer& layer) const { layer.host<NarrowOp>(NarrowOp::Settings{axis, start, count, step}); }

void Resize::fields(Fields& fields) { resizing_fields(*this, fields); }

void Resize::build(Layer& layer) const { layer.host<ResizeOp>(Resizing{size, scale, method, align_corners}); }

void ShapeToBatch::fields(Fields& fields) {
    fields.required("tile", tile, positive_count);
    tiling_fields(fields, stride, overhang);
}

void ShapeToBatch::build(Layer& layer) const { layer.host<ShapeToBatchOp>(tile, stride, overhang); }

void BatchToShape::fields(Fields& fields) {
    fields.required("size", size, positive_count);
    tiling_fields(fields, stride, overhang);
}

void BatchToShape::build(Layer& layer) const { layer.host<BatchToShapeOp>(size, stride, overhang); }

void register_rearranging_layers() {
    register_layer<Flatten>();
    register_layer<Reshape>();
    register_layer<Concat>();
    register_layer<Slice>();
    register_layer<Narrow>();
    register_layer<Resize>();
    register_layer<ShapeToBatch>();
    register_layer<BatchToShape>();
    ReshapeOp::register_view_kernel();
}

}  // namespace lamina
