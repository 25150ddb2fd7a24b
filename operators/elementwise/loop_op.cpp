#include <lamina/framework/tensor/strided/host_engine.h>
#include <lamina/operators/elementwise/loop_op.h>

namespace lamina {

void LoopOp::forward_propagate(ForwardPropagation& forward, size_t layer, bool /*is_training*/) const {
    strided::HostEngine().run(forward_loop(get_inputs(forward, layer), &get_output(forward, layer)));
}

void LoopOp::back_propagate(ForwardPropagation& forward, BackPropagation& backward, size_t layer) const {
    const Tensors inputs = get_inputs(forward, layer);
    std::array<TensorRef, strided::max_operands> input_deltas{};
    for (size_t i = 0; i < inputs.size(); ++i)
        if (const TensorView& delta = get_input_delta(backward, layer, i); !delta.empty()) input_deltas.at(i) = &delta;
    backward_loops(inputs, &get_output_delta(backward, layer), std::span(input_deltas).first(inputs.size()),
                   [](const strided::Loop& loop) { strided::HostEngine().run(loop); });
}

}  // namespace lamina
