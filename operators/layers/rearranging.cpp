#include <lamina/operators/layers/rearranging.h>
#include <lamina/operators/rearrangement/concat_op.h>
#include <lamina/operators/rearrangement/flatten_op.h>

namespace lamina {

void Flatten::build(Layer& layer) { layer.host<FlattenOp>(); }

void Concat::build(Layer& layer) { layer.host<ConcatOp>(); }

void register_rearranging_layers() {
    register_layer<Flatten>();
    register_layer<Concat>();
    FlattenOp::register_view_kernel();
}

}  // namespace lamina
