#include <lamina/cuda/kernels/group_norm_kernel.h>
#include <lamina/cuda/kernels/sizes.h>
#include <lamina/cuda/runtime/cuda_backend.h>
#include <lamina/cuda/runtime/launch.h>
#include <lamina/framework/core/fail.h>
#include <lamina/framework/kernel/kernel.h>

#include <array>
#include <numeric>

namespace lamina::cuda {
namespace {

/// How blocks of `width` by `height` threads share a sample: across its channels in slabs, and down it in chunks.
struct Chunking {
    Chunking(const GroupNormOp& op, DataType type, int architecture) : lanes(lanes_for(type, op.channels())) {
        const Index packs = op.channels() / lanes;
        is_resident = architecture == hopper && lanes * size_of(type) == cell_bytes && fit_groups(op);
        if (!is_resident) {
            constexpr Index rows_for_a_thread = 16;
            width = divide_up(packs, divide_up(packs, warp_size));
            chunks = divide_up(op.rows(), height() * rows_for_a_thread);
        }
        slabs = divide_up(packs, width);
        chunk_rows = divide_up(op.rows(), chunks);
        chunks = divide_up(op.rows(), chunk_rows);
    }

    [[nodiscard]] Index height() const { return block_size / width; }

    /// Of shared memory, for each tensor that a pass reads.
    [[nodiscard]] Index kept_bytes() const { return is_resident ? chunk_rows * width * cell_bytes : 0; }

    Index lanes;
    Index width = 1;
    Index slabs = 1;
    Index chunks = 1;
    Index chunk_rows = 1;
    bool is_resident = false;

private:
    /// Looks for a slab of whole groups that a cluster can hold, with room for two blocks on a multiprocessor.
    bool fit_groups(const GroupNormOp& op) {
        constexpr Index largest_cluster = 8;
        constexpr Index cache_line = 8;
        constexpr Index most_cells = 3200;
        const auto should_widen = [&] {
            return width < cache_line || (width < warp_size && 2 * width * op.rows() <= most_cells);
        };
        width = std::lcm(op.channels() / op.groups(), lanes) / lanes;
        while (2 * width * lanes <= op.channels() && should_widen()) width *= 2;
        if (width > block_size) return false;
        chunks = divide_up(op.rows(), most_cells / width);
        return chunks <= largest_cluster;
    }
};

class GroupNormKernel final : public Kernel {
public:
    using Kernel::Kernel;

    void plan_forward(PlanBuilder& plan) override {
        const TensorRef moments = chunk_sums(plan);
        const TensorRef bias = parameter(GroupNormOp::bias);
        add_stages(plan, {.name = "Forward",
                          .arguments = struct_of({x(), weight(), bias, moments, mean(), inverse_deviation(),
                                                  node().output(), static_cast<float>(op().epsilon())}),
                          .reads = {x(), weight(), bias},
                          .swept = 1,
                          .sums = moments,
                          .totals = {mean(), inverse_deviation()},
                          .result = node().output()});
    }

    void plan_backward(PlanBuilder& plan) override {
        const TensorRef dy = plan.delta(node().output());
        const TensorRef dx = plan.new_delta(x());
        const TensorRef sums = chunk_sums(plan);
        const TensorRef through_mean = plan.tensor_like(mean());
        const TensorRef through_variance = plan.tensor_like(mean());
        add_stages(plan, {.name = "Backward",
                          .arguments = struct_of({x(), dy, weight(), mean(), inverse_deviation(), sums, through_mean,
                                                  through_variance, dx}),
                          .reads = {x(), dy, weight(), mean(), inverse_deviation()},
                          .swept = 2,
                          .sums = sums,
                          .totals = {through_mean, through_variance},
                          .result = dx});
        if (!op().is_affine()) return;

        const TensorRef weight_gradient = &op().gradient(GroupNormOp::weight);
        const TensorRef bias_gradient = &op().gradient(GroupNormOp::bias);
        add_step(plan, {sums}, {weight_gradient, bias_gradient},
                 {.kernel = load("group_norm_gradients<Norm>"),
                  .grid = over_warps(2 * op().channels()),
                  .arguments = {sums, weight_gradient, bias_gradient, narrow(samples())},
                  .starts_early = true});
    }

private:
    /// One of the structs of group_norm.cuh, and what each of its stages writes. Without a result it only sums.
    struct Pass {
        std::string_view name;
        LateBytes arguments;
        std::vector<TensorRef> reads;
        Index swept;  ///< How many of those are as large as the input.
        TensorRef sums;
        std::array<TensorRef, 2> totals;
        TensorRef result;
    };

    [[nodiscard]] const GroupNormOp& op() const { return node().as<GroupNormOp>(); }
    [[nodiscard]] TensorRef x() const { return node().input(); }
    [[nodiscard]] TensorRef parameter(size_t which) const {
        return op().is_affine() ? node().parameter(which) : nullptr;
    }
    [[nodiscard]] TensorRef weight() const { return parameter(GroupNormOp::weight); }
    [[nodiscard]] TensorRef mean() const { return node().outputs[GroupNormOp::saved_mean]; }
    [[nodiscard]] TensorRef inverse_deviation() const { return node().outputs[GroupNormOp::saved_inverse_deviation]; }
    [[nodiscard]] Index samples() const { return x()->shape[0]; }

    TensorRef chunk_sums(PlanBuilder& plan) const {
        return plan.tensor({samples(), chunking_.chunks, op().channels(), 2}, Element::Wide);
    }

    [[nodiscard]] const void* load(std::string kernel) const {
        return load_kernel(group_norm_source(std::move(kernel), op(), x()->type, gpu().architecture));
    }

    static Extent over_warps(Index warps) { return {divide_up(warps, block_size / warp_size)}; }

    void add_stages(PlanBuilder& plan, const Pass& pass) const {
        const auto stage = [&](std::string_view name) {
            return load(fmt::format("group_norm_{}<{}<Norm>>", name, pass.name));
        };
        const auto over_chunks = [&](std::string_view name) {
            return Launch{.kernel = stage(name),
                          .grid = {samples() * chunking_.chunks * chunking_.slabs},
                          .arguments = {pass.arguments},
                          .shared_bytes = pass.swept * chunking_.kept_bytes()};
        };
        const auto [first_total, second_total] = pass.totals;
        if (chunking_.is_resident && pass.result) {
            Launch launch = over_chunks("resident");
            launch.cluster = {chunking_.chunks};
            launch.starts_early = true;
            add_step(plan, pass.reads, {pass.sums, first_total, second_total, pass.result}, launch);
            return;
        }
        add_step(plan, pass.reads, {pass.sums}, over_chunks("sum"));
        if (!pass.result) return;
        const Index groups = samples() * op().groups();
        add_step(plan, {pass.sums, weight()}, {first_total, second_total},
                 {.kernel = stage("total"), .grid = over_warps(groups), .arguments = {pass.arguments, narrow(groups)}});
        std::vector<TensorRef> reads = pass.reads;
        reads.insert(reads.end(), {first_total, second_total});
        add_step(plan, reads, {pass.result}, over_chunks("finish"));
    }

    static void add_step(PlanBuilder& plan, const std::vector<TensorRef>& reads, const std::vector<TensorRef>& writes,
                         const Launch& launch) {
        plan.add({.kernel = "group norm", .reads = reads, .writes = writes, .run = launch.on(CudaContext::of(plan))});
    }

    Chunking chunking_{op(), x()->type, gpu().architecture};
};

}  // namespace

KernelSource group_norm_source(std::string kernel, const GroupNormOp& op, DataType type, int architecture) {
    const Chunking chunking(op, type, architecture);
    return {fmt::format(R"(#include <lamina/cuda/device/group_norm.cuh>
struct Norm {{
    using T = {};
    static constexpr unsigned rows = {}, channels = {}, groups = {}, slabs = {}, chunks = {}, chunk_rows = {};
    static constexpr int lanes = {}, width = {}, height = {};
    static constexpr bool is_affine = {}, is_resident = {};
}};)",
                        device_name(type), op.rows(), op.channels(), op.groups(), chunking.slabs, chunking.chunks,
                        chunking.chunk_rows, chunking.lanes, chunking.width, chunking.height(), op.is_affine(),
                        chunking.is_resident),
            std::move(kernel)};
}

void register_group_norm() {
    register_kernel<GroupNormKernel>("CUDA group norm", Device::Cuda, Origin::Lamina, {one<GroupNormOp>()});
}

}  // namespace lamina::cuda
