#include <lamina/cpu/onednn/kernels.h>
#include <lamina/cpu/onednn/primitive.h>
#include <lamina/operators/linear/convolution_op.h>
#include <lamina/operators/linear/linear_kernel.h>

namespace lamina::cpu {
namespace {

using Tag = dnnl::memory::format_tag;
constexpr auto f32 = dnnl::memory::data_type::f32;

/// oneDNN lists the channels second, wherever they lie in memory.
Dims channels_second(const Shape& shape) {
    Dims sizes{shape[0], shape.back()};
    for (size_t side = 1; side + 1 < shape.rank(); ++side) sizes.push_back(shape[side]);
    return sizes;
}

/// Images stay channels-last. The weights are repacked, at each step, into whatever layout the primitive prefers.
class ConvolutionKernel final : public LinearKernel {
public:
    using LinearKernel::LinearKernel;

    // oneDNN's time to set up grows with the padding, however little of it the image meets.
    static bool supports(const Match& match) {
        const auto is_modest = [](const WindowAxis& axis) {
            return std::max(axis.before, axis.after) <= axis.input + 4096;
        };
        const WindowGeometry& window = match.first().as<ConvolutionOp>().geometry();
        return match.first().input()->type == DataType::F32 && is_modest(window.planes) && is_modest(window.rows) &&
               is_modest(window.columns);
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
                plan, step_for({pass.kind, pass.x, packed.tensor, pass.y, pass.serves_transpose}, "oneDNN convolution"),
                description,
                {{pass.pick(DNNL_ARG_SRC, DNNL_ARG_DIFF_SRC, DNNL_ARG_SRC), image(pass.x, &WindowAxis::input), pass.x},
                 {pass.pick(DNNL_ARG_DST, DNNL_ARG_DIFF_DST, DNNL_ARG_DIFF_DST), image(pass.y, &WindowAxis::output),
                  pass.y},
                 packed});
            if (repacks && writes_weights) add_reorder(plan, packed, plain);
        });
    }

private:
    [[nodiscard]] Layout image(TensorRef batch, int WindowAxis::* side) const {
        return {channels_second(window_.shape(batch->shape, side)), f32, window_.rank() == 3 ? Tag::ndhwc : Tag::nhwc};
    }

    [[nodiscard]] Layout weights(const TensorView& weight, bool any_layout) const {
        Dims sizes = channels_second(window_.shape(weight.shape, &WindowAxis::size));
        Tag plain = window_.rank() == 3 ? Tag::odhwi : Tag::ohwi;
        if (const Index groups = node().as<ConvolutionOp>().groups(); groups > 1) {
            sizes.front() /= groups;
            sizes.insert(sizes.begin(), groups);
            plain = window_.rank() == 3 ? Tag::godhwi : Tag::gohwi;
        }
        return {sizes, f32, any_layout ? Tag::any : plain};
    }

    [[nodiscard]] dnnl::primitive_desc describe_pass(const LinearPass& pass, bool is_training) const {
        // oneDNN counts the gaps between taps, so no dilation is 0.
        Dims gaps = window_.each(&WindowAxis::dilation);
        for (auto& gap : gaps) --gap;
        const auto with_geometry = [&](const auto& make, auto... kind) {
            return make(kind..., dnnl::algorithm::convolution_direct, image(pass.x, &WindowAxis::input),
                        weights(*pass.w, true), image(pass.y, &WindowAxis::output), window_.each(&WindowAxis::stride),
                        gaps, window_.each(&WindowAxis::before), window_.each(&WindowAxis::after));
        };

        const bool infers = !is_training && pass.kind == LinearPass::Kind::Forward;
        const dnnl::primitive_attr attributes = plan_attributes();
        auto forward = with_geometry(describe<dnnl::convolution_forward>(engine(), attributes),
                                     infers ? dnnl::prop_kind::forward_inference : dnnl::prop_kind::forward_training);
        if (pass.kind == LinearPass::Kind::InputDelta)
            return with_geometry(describe<dnnl::convolution_backward_data>(engine(), attributes, forward));
        if (pass.kind == LinearPass::Kind::Gradient)
            return with_geometry(describe<dnnl::convolution_backward_weights>(engine(), attributes, forward));
        return forward;
    }

    LibraryWindow window_{node().as<ConvolutionOp>().geometry()};
};

}  // namespace

void register_onednn_convolution() {
    register_kernel<ConvolutionKernel>("oneDNN convolution", Device::Cpu, Origin::Library, {one<ConvolutionOp>()});
}

}  // namespace lamina::cpu
