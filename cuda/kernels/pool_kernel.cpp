#include <lamina/cuda/kernels/kernels.h>
#include <lamina/cuda/kernels/sources.h>
#include <lamina/cuda/runtime/cuda_backend.h>
#include <lamina/cuda/runtime/launch.h>
#include <lamina/framework/core/fail.h>
#include <lamina/framework/plan/kernel.h>

namespace lamina::cuda {
namespace {

class PoolKernel final : public Kernel {
public:
    using Kernel::Kernel;

    void plan_forward(PlanBuilder& plan) override {
        if (plan.needs_delta(node().output()) && node().outputs.size() > 1) winners_ = node().outputs[1];
        const Index packs = packs_of(node().output());
        const Index splits = splits_for(packs);
        const Launch launch{.kernel = load_kernel(pool_source("pool_forward", op(), node().input()->type, splits)),
                            .grid = {divide_up(packs, block_size / splits)},
                            .block = {block_size / splits, splits},
                            .arguments = {node().input(), node().output(), winners_, narrow(packs)}};
        plan.add({.kernel = name(),
                  .reads = node().inputs,
                  .writes = {node().output(), winners_},
                  .run = launch.on(CudaContext::of(plan))});
    }

    void plan_backward(PlanBuilder& plan) override {
        const TensorRef dy = plan.delta(node().output());
        const TensorRef dx = plan.new_delta(node().input());
        const Launch launch{.kernel = load_kernel(pool_source("pool_backward", op(), dx->type, 1)),
                            .grid = {divide_up(packs_of(dx), block_size)},
                            .arguments = {dy, winners_, dx, narrow(packs_of(dx))}};
        plan.add({.kernel = name(), .reads = {dy, winners_}, .writes = {dx}, .run = launch.on(CudaContext::of(plan))});
    }

private:
    [[nodiscard]] const PoolOp& op() const { return node().as<PoolOp>(); }
    [[nodiscard]] std::string name() const { return op().method() == PoolMethod::Max ? "max pool" : "average pool"; }

    static Index packs_of(TensorRef tensor) { return tensor->size() / lanes_for(tensor->type, tensor->columns()); }

    // Threads share a window when there are too few outputs to fill the GPU and each has plenty to read.
    [[nodiscard]] Index splits_for(Index packs) const {
        const Index wanted_threads = Index{gpu().multiprocessors} * 1024;
        Index splits = 1;
        while (splits < block_size && packs * splits < wanted_threads && op().geometry().taps() >= 16 * splits)
            splits *= 2;
        return splits;
    }

    TensorRef winners_ = nullptr;
};

std::string initializer(const WindowAxis& axis) {
    return fmt::format("{{.input = {}, .size = {}, .stride = {}, .before = {}, .after = {}, .output = {}}}", axis.input,
                       axis.size, axis.stride, axis.before, axis.after, axis.output);
}

}  // namespace

KernelSource pool_source(std::string_view function, const PoolOp& op, DataType type, Index splits) {
    const Index channels = op.input_shape().back();
    const Index lanes = lanes_for(type, channels);
    const bool wide_winners = op.output_specs().back().type == Element::Int32;
    return {fmt::format(R"(#include <lamina/cuda/device/pool.cuh>
struct Pool {{
    using T = {};
    using Winner = {};
    static constexpr WindowAxis rows() {{ return {}; }}
    static constexpr WindowAxis columns() {{ return {}; }}
    enum : int {{ lanes = {}, packs = {}, splits = {} }};
    static constexpr bool is_max = {}, counts_padding = {};
}};)",
                        device_name(type), device_name(wide_winners ? DataType::I32 : DataType::U8),
                        initializer(op.geometry().rows), initializer(op.geometry().columns), lanes, channels / lanes,
                        splits, op.method() == PoolMethod::Max, op.counts_padding()),
            fmt::format("{}<Pool>", function)};
}

void register_pool() { register_kernel<PoolKernel>("CUDA pool", Device::Cuda, Origin::Lamina, {one<PoolOp>()}); }

}  // namespace lamina::cuda
