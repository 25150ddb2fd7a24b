#include <lamina/cpu/convolution/copied_channels.h>
#include <lamina/cpu/convolution/kernels.h>
#include <lamina/cpu/convolution/methods.h>
#include <lamina/cpu/convolution/stencil.h>
#include <lamina/operators/linear/convolution_op.h>
#include <lamina/operators/linear/linear_kernel.h>

namespace lamina::cpu {
namespace {

template <class... Epilogue>
struct Choice {
    const char* name;
    std::unique_ptr<Method> (*make)(const Convolution&, const Epilogue&...);
};

/// What another method must beat. Winograd's transforms would magnify the rounding to bf16 tenfold, so its products
/// stay in fp32 and have faster ones to compete with.
double cost_to_beat(const Convolution& convolution) {
    return convolution.direct_cost() * (convolution.format == Format::Bf16 ? 0.6 : 0.9);
}

Choice<SweepProgram> choose_for_pixels(const Convolution& convolution) {
    if (is_depthwise(convolution)) return {"depthwise convolution", depthwise_pixels};
    const double winograd = winograd_cost(convolution);
    if (narrow_result_cost(convolution) < std::min(winograd, convolution.direct_cost()))
        return {"narrow convolution", narrow_result_pixels};
    if (winograd < cost_to_beat(convolution)) return {"Winograd convolution", winograd_pixels};
    return {"direct convolution", direct_pixels};
}

Choice<> choose_for_gradient(const Convolution& convolution) {
    if (is_depthwise(convolution)) return {"depthwise convolution", depthwise_gradient};
    if (has_narrow_source(convolution)) return {"narrow convolution", narrow_source_gradient};
    // With few filters, the direct method's vectors are full all the same.
    if (convolution.filters.columns >= vector_lanes() && winograd_cost(convolution) < cost_to_beat(convolution))
        return {"Winograd convolution", winograd_gradient};
    return {"direct convolution", direct_gradient};
}

class ConvolutionKernel final : public LinearKernel {
public:
    using LinearKernel::LinearKernel;

    static bool supports(const Match& match) {
        const auto& op = match.first().as<ConvolutionOp>();
        return can_list_pixels(match.first()) && match.first().input()->type == DataType::F32 && !op.is_product() &&
               Stencil::suits(op.geometry());
    }

protected:
    void plan_pass(PlanBuilder& plan, const LinearPass& pass) override {
        const Index groups = node().as<ConvolutionOp>().groups();
        const Index filters = pass.y->columns();
        if (groups == 1 || groups != pass.x->columns() || filters == groups || filters / groups >= vector_lanes() ||
            filters > max_elements / pass.x->rows()) {
            add_pass(plan, pass, groups);
            return;
        }
        LinearPass depthwise = pass;
        depthwise.x = plan.tensor(pass.x->shape.with_last(filters), Element::Compute);
        if (pass.result() != pass.x) plan.add(copying_channels(pass.x, depthwise.x));
        add_pass(plan, depthwise, filters);
        if (pass.result() == pass.x) plan.add(adding_copies(depthwise.x, pass.x));
    }

private:
    void add_pass(PlanBuilder& plan, const LinearPass& pass, Index groups) const {
        const Convolution convolution = convolution_of(plan, pass, groups);
        if (pass.kind == LinearPass::Kind::Gradient) {
            const Choice<> choice = choose_for_gradient(convolution);
            add_method(plan, step_for(pass, choice.name), choice.make(convolution));
        } else {
            const Choice<SweepProgram> choice = choose_for_pixels(convolution);
            add_method(plan, step_for(pass, choice.name), std::bind_front(choice.make, convolution));
        }
    }

    [[nodiscard]] Convolution convolution_of(const PlanBuilder& plan, const LinearPass& pass, Index groups) const {
        const auto& op = node().as<ConvolutionOp>();
        const bool is_reversed = pass.kind == LinearPass::Kind::InputDelta;
        const TensorRef source = is_reversed ? pass.y : pass.x;
        const TensorRef result = is_reversed ? pass.x : pass.y;
        return {
            {op.geometry(), is_reversed, source, result},
            {pass.w, is_reversed, groups, op.geometry().taps(), source->columns() / groups, result->columns() / groups},
            format_of(plan.context().execution()),
            plan.is_training() ? nullptr : &op.derived_weights()};
    }
};

}  // namespace

void register_convolution() {
    register_kernel<ConvolutionKernel>("CPU convolution", Device::Cpu, Origin::Lamina, {one<ConvolutionOp>()});
}

}  // namespace lamina::cpu
