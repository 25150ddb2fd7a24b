#include <lamina/cuda/libraries/cudnn_resampling.h>
#include <lamina/cuda/libraries/libraries.h>

#include <cmath>
#include <limits>

namespace lamina::cuda {
namespace {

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
