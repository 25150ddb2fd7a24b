#include <lamina/framework/tensor/strided/host_engine.h>
#include <lamina/operators/elementwise/loop_op.h>

namespace lamina {

void LoopOp::forward_propagate(ForwardPropagation& forward, size_t layer, bool /*is_training*/) const {
    strided::HostEngine().run(forward_loop(get_inputs(forward, layer), &get_output(forward, layer)));
}

void LoopOp::back_propagate(ForwardPropagation& forward, BackPropagation& backward, size_t layer) const {
    const std::span<const TensorRef> inputs = get_inputs(forward, layer);
    for (size_t i = 0; i < inputs.size(); ++i)
        if (const TensorView& input_delta = get_input_delta(backward, layer, i); !input_delta.empty())
            strided::HostEngine().run(backward_loop(inputs, &get_output_delta(backward, layer), i, &input_delta));
}

}  // namespace lamina
