#include <lamina/cpu/kernels.h>
#include <lamina/cpu/primitive.h>
#include <lamina/operators/linear/convolution_op.h>
#include <lamina/operators/linear/linear_kernel.h>

namespace lamina::cpu {
namespace {

using Tag = dnnl::memory::format_tag;
constexpr auto f32 = dnnl::memory::data_type::f32;

Layout image(const Shape& shape) { return {{shape[0], shape[3], shape[1], shape[2]}, f32, Tag::nhwc}; }

/// Images stay channels-last. The weights are repacked, at each step, into whatever layout the primitive prefers.
class ConvolutionKernel final : public LinearKernel {
public:
    using LinearKernel::LinearKernel;

    // oneDNN's time to set up grows with the padding, however little of it the image meets.
    static bool supports(const Match& match) {
        const auto is_modest = [](const WindowAxis& axis) {
            return std::max(axis.before, axis.after) <= axis.input + 4096;
        };
        const auto& [rows, columns] = match.first().as<ConvolutionOp>().geometry();
        return match.first().input()->type == DataType::F32 && is_modest(rows) && is_modest(columns);
    }

protected:
    void plan_pass(PlanBuilder& plan, const LinearPass& pass) override {
        checked([&] {
            const dnnl::primitive_desc description = describe_pass(pass, plan.is_training());
            const bool writes_weights = pass.kind == LinearPass::Kind::Gradient;
            const Argument plain{0, weights(*pass.w, false), pass.w};
            Argument packed{pass.pick(DNNL_ARG_WEIGHTS, DNNL_ARG_WEIGHTS, DNNL_ARG_DIFF_WEIGHTS),
                            writes_weights ? description.diff_weights_desc(0) : description.weights_desc(0), pass.w};
            const bool repacks = packed.layout != plain.layout;
            if (repacks) packed.tensor = plan.scratch(static_cast<Index>(packed.layout.get_size()));

            if (repacks && !writes_weights) add_reorder(plan, plain, packed);
            add_primitive(
                plan, step_for({pass.kind, pass.x, packed.tensor, pass.y}, "oneDNN convolution"), description,
                {{pass.pick(DNNL_ARG_SRC, DNNL_ARG_DIFF_SRC, DNNL_ARG_SRC), image(pass.x->shape), pass.x},
                 {pass.pick(DNNL_ARG_DST, DNNL_ARG_DIFF_DST, DNNL_ARG_DIFF_DST), image(pass.y->shape), pass.y},
                 packed});
            if (repacks && writes_weights) add_reorder(plan, packed, plain);
        });
    }

private:
    [[nodiscard]] Layout weights(const TensorView& weight, bool any_layout) const {
        const Shape& shape = weight.shape;
        const Index groups = node().as<ConvolutionOp>().groups();
        if (groups == 1) return {{shape[0], shape[3], shape[1], shape[2]}, f32, any_layout ? Tag::any : Tag::ohwi};
        return {{groups, shape[0] / groups, shape[3], shape[1], shape[2]}, f32, any_layout ? Tag::any : Tag::gohwi};
    }

    [[nodiscard]] dnnl::primitive_desc describe_pass(const LinearPass& pass, bool is_training) const {
        const WindowGeometry& window = node().as<ConvolutionOp>().geometry();
        const auto both = [&](int WindowAxis::* size) { return Dims{window.rows.*size, window.columns.*size}; };
        // oneDNN counts the gaps between taps, so no dilation is 0.
        const Dims gaps{window.rows.dilation - 1, window.columns.dilation - 1};
        const auto with_geometry = [&](const auto& make, auto... kind) {
            return make(kind..., dnnl::algorithm::convolution_direct, image(pass.x->shape), weights(*pass.w, true),
                        image(pass.y->shape), both(&WindowAxis::stride), gaps, both(&WindowAxis::before),
                        both(&WindowAxis::after));
        };

        const dnnl::primitive_attr attributes = plan_attributes();
        auto forward =
            with_geometry(describe<dnnl::convolution_forward>(engine(), attributes),
                          is_training ? dnnl::prop_kind::forward_training : dnnl::prop_kind::forward_inference);
        if (pass.kind == LinearPass::Kind::InputDelta)
            return with_geometry(describe<dnnl::convolution_backward_data>(engine(), attributes, forward));
        if (pass.kind == LinearPass::Kind::Gradient)
            return with_geometry(describe<dnnl::convolution_backward_weights>(engine(), attributes, forward));
        return forward;
    }
};

}  // namespace

void register_convolution() {
    register_kernel<ConvolutionKernel>("oneDNN convolution", Device::Cpu, Origin::Library, {one<ConvolutionOp>()});
}

}  // namespace lamina::cpu
