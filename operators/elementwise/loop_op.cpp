#include <lamina/framework/tensor/strided/host_engine.h>
#include <lamina/operators/elementwise/loop_op.h>

namespace lamina {
namespace {

using OperandRefs = std::array<TensorRef, strided::max_operands>;

/// Unlike `get_inputs`, this takes any slots of the layer.
LoopOp::Tensors inputs_in(OperandRefs& room, const LoopOp& op, const ForwardPropagation& forward, size_t layer) {
    for (size_t i = 0; i < op.input_slots.size(); ++i) room.at(i) = &op.get_input(forward, layer, i);
    return std::span(room).first(op.input_slots.size());
}

}  // namespace

void LoopOp::forward_propagate(ForwardPropagation& forward, size_t layer, bool /*is_training*/) const {
    OperandRefs room{};
    strided::HostEngine().run(forward_loop(inputs_in(room, *this, forward, layer), &get_output(forward, layer)));
}

void LoopOp::back_propagate(ForwardPropagation& forward, BackPropagation& backward, size_t layer) const {
    OperandRefs room{};
    const Tensors inputs = inputs_in(room, *this, forward, layer);
    OperandRefs input_deltas{};
    for (size_t i = 0; i < inputs.size(); ++i)
        if (const TensorView& delta = get_input_delta(backward, layer, i); !delta.empty()) input_deltas.at(i) = &delta;
    backward_loops(inputs, &get_output_delta(backward, layer), std::span(input_deltas).first(inputs.size()),
                   [](const strided::Loop& loop) { strided::HostEngine().run(loop); });
}

}  // namespace lamina
