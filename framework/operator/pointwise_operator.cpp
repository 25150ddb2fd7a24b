#include <lamina/framework/formula/host_sweep.h>
#include <lamina/framework/kernel/counters.h>
#include <lamina/framework/operator/pointwise_operator.h>
#include <lamina/framework/workspace/back_propagation.h>

namespace lamina {
namespace {

// The plain way to run a formula, one at a time, against which the fused way is checked.
template <class Formula>
void evaluate(const TensorView& shaped_like, const Formula& formula) {
    Sweep sweep = Sweep::over(shaped_like);
    formula(sweep);
    if (sweep.empty()) return;
    const HostSweep host{SweepProgram(sweep)};
    host.run(Tensor::uninitialized({host.scratch_bytes()}, DataType::U8).data);
}

}  // namespace

Operands PointwiseOperator::operands(std::span<const TensorRef> inputs, std::span<const TensorRef> outputs,
                                     TensorRef random_state, size_t layer, bool is_training,
                                     const Portion& portion) const {
    constexpr size_t slots_per_layer = 256;
    Operands x{.output = Symbol::element(outputs.front()),
               .random = Symbol::random(random_state, layer * slots_per_layer + output_slots.front(),
                                        portion.before(inputs.front()->size())),
               .first_input = inputs.front(),
               .saved = {outputs.begin() + 1, outputs.end()},
               .rows = inputs.front()->rows(),
               .is_training = is_training};
    if (portion.shares_statistics) x.rows_of_all_ranks = portion.in_whole(x.rows);
    for (const TensorRef input : inputs) x.inputs.push_back(Symbol::element(input));
    return x;
}

Operands PointwiseOperator::operands_in(const ForwardPropagation& forward, size_t layer, bool is_training) const {
    std::vector<TensorRef> inputs(input_slots.size());
    std::vector<TensorRef> outputs(output_slots.size());
    for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = &get_input(forward, layer, i);
    for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = &get_output(forward, layer, i);
    return operands(inputs, outputs, &forward.counters().random_state, layer, is_training, forward.portion());
}

void PointwiseOperator::forward_propagate(ForwardPropagation& forward, size_t layer, bool is_training) const {
    const Operands x = operands_in(forward, layer, is_training);
    const TensorView& output = get_output(forward, layer);
    evaluate(output, [&](Sweep& sweep) { measure(x, sweep); });
    evaluate(output, [&](Sweep& sweep) { sweep.store(&output, value(x)); });
}

void PointwiseOperator::back_propagate(ForwardPropagation& forward, BackPropagation& backward, size_t layer) const {
    const TensorView& delta = get_output_delta(backward, layer);
    Operands x = operands_in(forward, layer, true);
    x.delta = Symbol::element(&delta);
    if (needs_gradients()) evaluate(delta, [&](Sweep& sweep) { sum_gradients(x, sweep); });
    evaluate(delta, [&](Sweep& sweep) {
        for (size_t i = 0; i < x.inputs.size(); ++i)
            if (const TensorView& wanted = get_input_delta(backward, layer, i); !wanted.empty())
                sweep.store(&wanted, input_delta(x, i));
    });
}

}  // namespace lamina
