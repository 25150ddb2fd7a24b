#include <lamina/cuda/kernels/kernels.h>
#include <lamina/cuda/kernels/pooling.h>
#include <lamina/cuda/kernels/sizes.h>
#include <lamina/cuda/kernels/sources.h>
#include <lamina/cuda/runtime/cuda_backend.h>
#include <lamina/cuda/runtime/launch.h>
#include <lamina/framework/core/fail.h>
#include <lamina/framework/kernel/kernel.h>

namespace lamina::cuda {
namespace {

/// The cells of the image that one thread of `pool_spread` writes: a whole stride along each axis, while that is few.
WindowCell tile_of(const WindowGeometry& geometry) {
    int most_cells = 8;
    const auto side = [&](const WindowAxis& axis) {
        const int cells = axis.stride <= most_cells && axis.size <= 4 * axis.stride ? axis.stride : 1;
        most_cells /= cells;
        return cells;
    };
    const int columns = side(geometry.columns);
    const int rows = side(geometry.rows);
    return {side(geometry.planes), rows, columns};
}

/// Serves pooling and reverse pooling, which take the same two passes in opposite directions.
class PoolKernel final : public Kernel {
public:
    using Kernel::Kernel;

    void plan_forward(PlanBuilder& plan) override {
        if (op().reverses()) {
            if (op().rule().is_max()) winners_ = node().inputs[1];
            spread(plan, node().input(), node().output());
            return;
        }
        if (op().rule().is_max() && (plan.needs_delta(node().output()) || plan.is_read(node().outputs[1])))
            winners_ = node().outputs[1];
        reduce(plan, node().input(), node().output());
    }

    void plan_backward(PlanBuilder& plan) override {
        const TensorRef dy = plan.delta(node().output());
        const TensorRef dx = plan.new_delta(node().input());
        if (op().reverses())
            reduce(plan, dy, dx);
        else
            spread(plan, dy, dx);
    }

private:
    [[nodiscard]] const PoolBase& op() const { return node().as<PoolBase>(); }

    [[nodiscard]] std::string name() const {
        return fmt::format("{} {}", op().rule().is_max() ? "max" : "average", op().reverses() ? "unpool" : "pool");
    }

    void reduce(PlanBuilder& plan, TensorRef image, TensorRef pooled) const {
        const Index packs = packs_of(pooled);
        const Index splits = splits_for(packs);
        const Launch launch{.kernel = load_kernel(pool_source("pool_reduce", op(), image->type, splits)),
                            .grid = {divide_up(packs, block_size / splits)},
                            .block = {block_size / splits, splits},
                            .arguments = {image, pooled, winners_, narrow(packs)},
                            .starts_early = true};
        Step step{.kernel = name(), .reads = {image}, .writes = {pooled}, .run = launch.on(CudaContext::of(plan))};
        (op().reverses() ? step.reads : step.writes).push_back(winners_);
        plan.add(std::move(step));
    }

    void spread(PlanBuilder& plan, TensorRef pooled, TensorRef image) const {
        const WindowGeometry& geometry = op().geometry();
        const WindowCell tile = tile_of(geometry);
        const Index tiles = divide_up(geometry.planes.input, tile.plane) * divide_up(geometry.rows.input, tile.row) *
                            divide_up(geometry.columns.input, tile.column);
        const Index packs = packs_of(image) / geometry.input_pixel(1, {}) * tiles;
        const Index samples = tile == WindowCell{1, 1, 1} ? samples_for_a_thread(image->shape[0], packs, 4) : 1;
        const Launch launch{.kernel = load_kernel(pool_source("pool_spread", op(), image->type, 1, samples)),
                            .grid = {divide_up(packs / samples, block_size)},
                            .arguments = {pooled, winners_, image, narrow(packs / samples)},
                            .starts_early = true};
        plan.add({.kernel = name(),
                  .reads = {pooled, winners_},
                  .writes = {image},
                  .run = launch.on(CudaContext::of(plan))});
    }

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

}  // namespace

KernelSource pool_source(std::string_view function, const PoolBase& op, DataType type, Index splits, Index samples) {
    const Index channels = op.input_shape().back();
    const Index lanes = lanes_for(type, channels);
    const WindowGeometry& geometry = op.geometry();
    const WindowCell tile = tile_of(geometry);
    const PoolRule& rule = op.rule();
    return {fmt::format(R"(#include <lamina/cuda/device/pool.cuh>
struct Pool {{
    using T = {};
    using Winner = {};
    static constexpr WindowGeometry geometry() {{ return {{{}, {}, {}}}; }}
    static constexpr WindowCell tile() {{ return {{{}, {}, {}}}; }}
    enum : int {{ lanes = {}, packs = {}, splits = {}, samples = {} }};
    static constexpr bool is_max = {}, reverses = {}, counts_padding = {}, ignores_nan = {};
}};)",
                        device_name(type), device_name(resolve(op.winner_type(), Precision::Fp32)),
                        print_axis(geometry.planes), print_axis(geometry.rows), print_axis(geometry.columns),
                        tile.plane, tile.row, tile.column, lanes, channels / lanes, splits, samples, rule.is_max(),
                        op.reverses(), rule.count_padding, rule.nan == PoolNan::Ignore),
            fmt::format("{}<Pool>", function)};
}

void register_pool() { register_kernel<PoolKernel>("CUDA pool", Device::Cuda, Origin::Lamina, {one<PoolBase>()}); }

}  // namespace lamina::cuda
