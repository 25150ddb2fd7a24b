#include <lamina/cuda/libraries/cudnn_operation.h>
#include <lamina/cuda/libraries/libraries.h>
#include <lamina/framework/plan/kernel.h>
#include <lamina/operators/pooling/pool_op.h>

#include <cmath>
#include <limits>

namespace lamina::cuda {
namespace {

/// A PoolOp as cuDNN's resampling.
class Resampling {
public:
    Resampling(const Node& node, const PlanBuilder& plan)
        : node_(node),
          op_(node.as<PoolOp>()),
          window_(op_.geometry()),
          winners_(is_max() && plan.needs_delta(node.output()) ? node.outputs[1] : nullptr) {
        // cuDNN rounds sizes down, so ceil mode becomes more padding after the input.
        for (WindowAxis* axis : {&window_.planes, &window_.rows, &window_.columns}) {
            adapts_ = adapts_ || axis->adaptive;
            pads_ = pads_ || axis->before > 0 || axis->after > 0;
            overhangs_ = overhangs_ || axis->overhang() > axis->after;
            axis->after = std::max(axis->after, axis->overhang());
        }
    }

    [[nodiscard]] bool is_max() const { return op_.rule().is_max(); }

    /// cuDNN has one stride for an axis, and counts all the padding or none of it. Its winners are signed bytes, which
    /// only its own backward pass reads.
    [[nodiscard]] bool expressible(const PlanBuilder& plan) const {
        if (adapts_) return false;
        if (!is_max()) return !(counts_padding() && overhangs_);
        return !plan.is_read(node_.outputs[1]) && (!winners_ || window_.taps() <= 128);
    }

    [[nodiscard]] CudnnOperation forward(TensorRef x, TensorRef y) const {
        CudnnOperation operation(CUDNN_BACKEND_OPERATION_RESAMPLE_FWD_DESCRIPTOR);
        operation.set(CUDNN_ATTR_OPERATION_RESAMPLE_FWD_DESC, describe())
            .reads(CUDNN_ATTR_OPERATION_RESAMPLE_FWD_XDESC, x, image(&WindowAxis::input))
            .writes(CUDNN_ATTR_OPERATION_RESAMPLE_FWD_YDESC, y, image(&WindowAxis::output));
        if (winners_) operation.writes(CUDNN_ATTR_OPERATION_RESAMPLE_FWD_IDXDESC, winners_, image(&WindowAxis::output));
        return operation;
    }

    [[nodiscard]] CudnnOperation backward(TensorRef dy, TensorRef dx) const {
        CudnnOperation operation(CUDNN_BACKEND_OPERATION_RESAMPLE_BWD_DESCRIPTOR);
        operation.set(CUDNN_ATTR_OPERATION_RESAMPLE_BWD_DESC, describe())
            .reads(CUDNN_ATTR_OPERATION_RESAMPLE_BWD_DYDESC, dy, image(&WindowAxis::output))
            .writes(CUDNN_ATTR_OPERATION_RESAMPLE_BWD_DXDESC, dx, image(&WindowAxis::input));
        if (winners_) operation.reads(CUDNN_ATTR_OPERATION_RESAMPLE_BWD_IDXDESC, winners_, image(&WindowAxis::output));
        return operation;
    }

private:
    [[nodiscard]] bool counts_padding() const { return op_.rule().count_padding && pads_; }

    [[nodiscard]] Shape image(int WindowAxis::* side) const {
        return LibraryWindow(window_).shape(node_.input()->shape, side);
    }

    [[nodiscard]] Descriptor describe() const {
        const cudnnResampleMode_t average =
            counts_padding() ? CUDNN_RESAMPLE_AVGPOOL_INCLUDE_PADDING : CUDNN_RESAMPLE_AVGPOOL_EXCLUDE_PADDING;
        const LibraryWindow window(window_);
        const auto fractions = [&](int WindowAxis::* member) {
            std::vector<cudnnFraction_t> list;
            for (const std::int64_t size : window.each(member)) list.push_back({size, 1});
            return list;
        };
        return Descriptor(CUDNN_BACKEND_RESAMPLE_DESCRIPTOR)
            .set(CUDNN_ATTR_RESAMPLE_MODE, CUDNN_TYPE_RESAMPLE_MODE, is_max() ? CUDNN_RESAMPLE_MAXPOOL : average)
            .set(CUDNN_ATTR_RESAMPLE_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
            .set(CUDNN_ATTR_RESAMPLE_NAN_PROPAGATION, CUDNN_TYPE_NAN_PROPOGATION, CUDNN_PROPAGATE_NAN)
            .set(CUDNN_ATTR_RESAMPLE_PADDING_MODE, CUDNN_TYPE_PADDING_MODE,
                 is_max() ? CUDNN_NEG_INF_PAD : CUDNN_ZERO_PAD)
            .set(CUDNN_ATTR_RESAMPLE_SPATIAL_DIMS, CUDNN_TYPE_INT64, window.rank())
            .set(CUDNN_ATTR_RESAMPLE_WINDOW_DIMS, CUDNN_TYPE_FRACTION, fractions(&WindowAxis::size))
            .set(CUDNN_ATTR_RESAMPLE_STRIDES, CUDNN_TYPE_FRACTION, fractions(&WindowAxis::stride))
            .set(CUDNN_ATTR_RESAMPLE_PRE_PADDINGS, CUDNN_TYPE_FRACTION, fractions(&WindowAxis::before))
            .set(CUDNN_ATTR_RESAMPLE_POST_PADDINGS, CUDNN_TYPE_FRACTION, fractions(&WindowAxis::after))
            .finalize();
    }

    const Node& node_;
    const PoolOp& op_;
    WindowGeometry window_;
    TensorRef winners_;
    bool adapts_ = false;
    bool pads_ = false;
    bool overhangs_ = false;
};

/// cuDNN's maximum skips NaN and turns -inf into the lowest finite float. So it is given finite keys in the same order:
/// halved values, with the infinities beyond them and NaN above all, rising by pixel so that a window's last one wins.
/// A NaN that is to be ignored takes the key of -inf.
struct MaxKeys {
    static constexpr double infinity = std::numeric_limits<double>::infinity();
    static constexpr double infinite_key = 0x1.4p127;
    static constexpr double first_nan_key = 0x1.8p127;
    static constexpr double key_spacing = 0x1p104;
    static constexpr Index most_pixels = Index{1} << 22;

    static Tensor nan_keys(const Shape& sample) {
        std::vector<float> keys(sample.size());
        for (Index i = 0; i < sample.size(); ++i) {
            const Index pixel = i / sample.back();
            keys[i] = static_cast<float>(first_nan_key + static_cast<double>(pixel) * key_spacing);
        }
        return Tensor::copy_of(TensorView::of(keys.data(), sample), DataType::F32, Device::Cuda);
    }

    static Symbol encode(const Symbol& x, const Symbol& nan_key) {
        return where(abs(x) < infinity, 0.5 * x, where(x > 0, infinite_key, where(x < 0, -infinite_key, nan_key)));
    }

    // Doubling the key of an infinity overflows to it.
    static Symbol decode(const Symbol& key) { return where(key < first_nan_key, 2 * key, std::nan("")); }
};

class PoolKernel final : public Kernel {
public:
    using Kernel::Kernel;

    static bool supports(const Match& match) {
        const Node& node = match.first();
        const Resampling pooling(node, match.plan);
        const auto forward = [&] {
            return pooling.forward(wide_like(node.input(), match.plan), wide_like(node.output(), match.plan));
        };
        const auto backward = [&] { return pooling.backward(node.output(), node.input()); };
        return pooling.expressible(match.plan) &&
               node.op->input_shape().without_last().size() <= MaxKeys::most_pixels &&
               CudnnOperation::exists(match.plan, forward) &&
               (!match.plan.needs_delta(node.output()) || CudnnOperation::exists(match.plan, backward));
    }

    // Always in fp32: cuDNN 9.19 accepts a bf16 forward pass without winners, and returns garbage from it.
    void plan_forward(PlanBuilder& plan) override {
        const Resampling pooling(node(), plan);
        if (!pooling.is_max() && node().input()->type == DataType::F32) {
            pooling.forward(node().input(), node().output()).add_to(plan, "cuDNN pool");
            return;
        }

        const TensorRef x = wide_like(node().input(), plan);
        const TensorRef y = wide_like(node().output(), plan);
        Symbol before = Symbol::element(node().input());
        Symbol after = Symbol::element(y);
        if (pooling.is_max()) {
            const bool ignores_nan = node().as<PoolOp>().rule().nan == PoolNan::Ignore;
            if (!ignores_nan) nan_keys_ = MaxKeys::nan_keys(node().op->input_shape());
            before =
                MaxKeys::encode(before, ignores_nan ? Symbol(-MaxKeys::infinite_key) : Symbol::channel(&nan_keys_));
            after = MaxKeys::decode(after);
        }

        Sweep preparing{.size = x->size(), .channels = node().op->input_shape().size()};
        preparing.store(x, before);
        plan.add("convert for cuDNN", preparing);
        pooling.forward(x, y).add_to(plan, "cuDNN pool");
        Sweep restoring = Sweep::over(*y);
        restoring.store(node().output(), after);
        plan.add("convert from cuDNN", restoring);
    }

    void plan_backward(PlanBuilder& plan) override {
        const TensorRef dy = plan.delta(node().output());
        Resampling(node(), plan).backward(dy, plan.new_delta(node().input())).add_to(plan, "cuDNN pool");
    }

private:
    static TensorRef wide_like(TensorRef tensor, PlanBuilder& plan) {
        return plan.tensor(tensor->shape, Element::Wide);
    }

    Tensor nan_keys_;
};

}  // namespace

void register_cudnn_pool() {
    register_kernel<PoolKernel>("cuDNN pool", Device::Cuda, Origin::Library, {one<PoolOp>()});
}

}  // namespace lamina::cuda
