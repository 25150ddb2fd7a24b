#include <lamina/framework/plan/kernel.h>
#include <lamina/operators/rearrangement/flatten_op.h>

namespace lamina {
namespace {

class ViewKernel final : public Kernel {
public:
    using Kernel::Kernel;

    void plan_forward(PlanBuilder& plan) override { plan.share(node().output(), node().input()); }
    void plan_backward(PlanBuilder& plan) override { plan.pass_delta(node().input(), plan.delta(node().output())); }
};

}  // namespace

void FlattenOp::register_view_kernel() {
    register_kernel<ViewKernel>("view", Device::Auto, Origin::Lamina, {one<FlattenOp>()});
}

void FlattenOp::forward_propagate(ForwardPropagation& forward, size_t layer, bool /*is_training*/) const {
    copy(get_input(forward, layer), get_output(forward, layer));
}

void FlattenOp::back_propagate(ForwardPropagation& /*forward*/, BackPropagation& backward, size_t layer) const {
    if (const TensorView& input_delta = get_input_delta(backward, layer); !input_delta.empty())
        copy(get_output_delta(backward, layer), input_delta);
}

}  // namespace lamina
