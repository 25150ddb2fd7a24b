#include <lamina/operators/elementwise/add_op.h>
#include <lamina/operators/elementwise/broadcast_op.h>
#include <lamina/operators/elementwise/multiply_op.h>
#include <lamina/operators/elementwise/where_op.h>
#include <lamina/operators/elementwise/zeros_op.h>
#include <lamina/operators/layers/arithmetic.h>
#include <lamina/operators/linear/matmul_op.h>
#include <lamina/operators/rearrangement/transpose_op.h>

#include <numeric>

namespace lamina {
namespace {

using strided::Formula;

/// Inputs of one shape get the pointwise operator, which fuses with its neighbours.
template <class Pointwise>
void host_for_shapes(Layer& layer, Formula formula) {
    const std::vector<Shape>& shapes = layer.input_shapes();
    if (shapes.size() == 2 && shapes[0] != shapes[1])
        layer.host<BroadcastOp>(formula);
    else
        layer.host<Pointwise>();
}

}  // namespace

void Add::build(Layer& layer) { host_for_shapes<AddOp>(layer, Formula::Add); }

void Multiply::build(Layer& layer) { host_for_shapes<MultiplyOp>(layer, Formula::Multiply); }

void Minimum::build(Layer& layer) { layer.host<BroadcastOp>(Formula::Min); }

void Maximum::build(Layer& layer) { layer.host<BroadcastOp>(Formula::Max); }

void Where::build(Layer& layer) {
    const std::vector<Shape>& shapes = layer.input_shapes();
    const Shape common = std::accumulate(shapes.begin(), shapes.end(), Shape(), strided::broadcast);
    std::vector<size_t> slots(shapes.size());
    std::iota(slots.begin(), slots.end(), 0);
    std::optional<size_t> zeros;
    for (size_t& slot : slots) {
        if (shapes[slot] == common) continue;
        if (!zeros) {
            layer.host_on({slot}, std::make_unique<ZerosOp>(common));
            zeros = layer.last_slot();
        }
        layer.host_on({*zeros, slot}, std::make_unique<BroadcastOp>(Formula::Add));
        slot = layer.last_slot();
    }
    layer.host_on(slots, std::make_unique<WhereOp>());
}

void Matmul::build(Layer& layer) { layer.host<MatmulOp>(); }

void Transpose::build(Layer& layer) const { layer.host<TransposeOp>(axes); }

void register_arithmetic_layers() {
    register_layer<Add>();
    register_layer<Multiply>();
    register_layer<Minimum>();
    register_layer<Maximum>();
    register_layer<Where>();
    register_layer<Matmul>();
    register_layer<Transpose>();
}

}  // namespace lamina
