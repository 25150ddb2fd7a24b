#include <lamina/framework/core/fail.h>
#include <lamina/framework/kernel/kernel.h>
#include <lamina/operators/rearrangement/reshape_op.h>

#include <algorithm>

namespace lamina {
namespace {

class ViewKernel final : public Kernel {
public:
    using Kernel::Kernel;

    void plan_forward(PlanBuilder& plan) override { plan.share(node().output(), node().input()); }
    void plan_backward(PlanBuilder& plan) override { plan.pass_delta(node().input(), plan.delta(node().output())); }
};

}  // namespace

void ReshapeOp::register_view_kernel() {
    register_kernel<ViewKernel>("view", Device::Auto, Origin::Lamina, {one<ReshapeOp>()});
}

void ReshapeOp::configure() {
    require_inputs(1);
    std::vector<Index> extents = extents_.sizes;
    if (extents.empty() || extents.size() >= Shape::max_rank)
        fail("the shape must have 1 to {} axes, not counting the batch", Shape::max_rank - 1);
    if (std::ranges::count(extents, inferred) > 1 || std::ranges::count(extents, 0) > 0)
        fail("the extents of the shape must be positive, but for one that may be -1");

    const Index size = input_shape().size();
    if (const auto open = std::ranges::find(extents, inferred); open != extents.end()) {
        *open = 1;
        const Index stated = Shape(extents).size();
        if (size % stated != 0)
            fail("no extent fits the -1: the input, shaped {}, has {} elements, which is not a multiple of {}",
                 to_string(input_shape()), size, stated);
        *open = size / stated;
    }
    shape_ = Shape(extents);
    if (shape_.size() != size)
        fail("the input, shaped {}, has {} elements, but the shape {} has {}", to_string(input_shape()), size,
             to_string(shape_), shape_.size());
}

void ReshapeOp::forward_propagate(ForwardPropagation& forward, size_t layer, bool /*is_training*/) const {
    copy(get_input(forward, layer), get_output(forward, layer));
}

void ReshapeOp::back_propagate(ForwardPropagation& /*forward*/, BackPropagation& backward, size_t layer) const {
    if (const TensorView& input_delta = get_input_delta(backward, layer); !input_delta.empty())
        copy(get_output_delta(backward, layer), input_delta);
}

}  // namespace lamina
