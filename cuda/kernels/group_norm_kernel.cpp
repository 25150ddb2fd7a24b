#include <lamina/cuda/kernels/group_norm_kernel.h>
#include <lamina/cuda/runtime/launch.h>
#include <lamina/framework/core/fail.h>
#include <lamina/framework/plan/kernel.h>

#include <algorithm>

namespace lamina::cuda {
namespace {

constexpr Index warp_size = 32;

/// How blocks of `width` by `height` threads share a sample: across its channels in slabs, and down it in chunks.
struct Chunking {
    Chunking(const GroupNormOp& op, DataType type)
        : lanes(lanes_for(type, op.channels())),
          slabs(divide_up(op.channels() / lanes, warp_size)),
          width(divide_up(op.channels() / lanes, slabs)),
          height(std::min(block_size / width, op.rows())),
          chunks(divide_up(op.rows(), height * rows_for_a_thread)),
          chunk_rows(divide_up(op.rows(), chunks)) {}

    static constexpr Index rows_for_a_thread = 16;

    Index lanes;
    Index slabs;
    Index width;
    Index height;
    Index chunks;
    Index chunk_rows;
};

class GroupNormKernel final : public Kernel {
public:
    using Kernel::Kernel;

    void plan_forward(PlanBuilder& plan) override {
        const TensorRef moments = chunk_sums(plan);
        add_step(plan, over_chunks("group_norm_moments"), {x()}, {moments});
        add_step(plan, over_groups("group_norm_statistics"), {moments}, {mean(), inverse_deviation()},
                 {static_cast<float>(op().epsilon()), narrow(samples())});
        add_step(plan, over_chunks("group_norm_forward"),
                 {x(), mean(), inverse_deviation(), weight(), &op().parameter(GroupNormOp::bias)}, {node().output()});
    }

    void plan_backward(PlanBuilder& plan) override {
        const TensorRef dy = plan.delta(node().output());
        const TensorRef sums = chunk_sums(plan);
        add_step(plan, over_chunks("group_norm_delta_sums"), {x(), dy, mean(), inverse_deviation()}, {sums});

        if (const TensorRef dx = plan.new_delta(x())) {
            const TensorRef through_mean = plan.tensor_like(mean());
            const TensorRef through_variance = plan.tensor_like(mean());
            add_step(plan, over_groups("group_norm_shared_deltas"), {sums, weight()}, {through_mean, through_variance},
                     {narrow(samples())});
            add_step(plan, over_chunks("group_norm_backward"),
                     {x(), dy, mean(), inverse_deviation(), weight(), through_mean, through_variance}, {dx});
        }
        add_step(plan, over_warps("group_norm_gradients", 2 * op().channels()), {sums},
                 {&op().gradient(GroupNormOp::weight), &op().gradient(GroupNormOp::bias)}, {narrow(samples())});
    }

private:
    [[nodiscard]] const GroupNormOp& op() const { return node().as<GroupNormOp>(); }
    [[nodiscard]] TensorRef x() const { return node().input(); }
    [[nodiscard]] TensorRef weight() const { return &op().parameter(GroupNormOp::weight); }
    [[nodiscard]] TensorRef mean() const { return node().outputs[GroupNormOp::saved_mean]; }
    [[nodiscard]] TensorRef inverse_deviation() const { return node().outputs[GroupNormOp::saved_inverse_deviation]; }
    [[nodiscard]] Index samples() const { return x()->shape[0]; }

    TensorRef chunk_sums(PlanBuilder& plan) const {
        return plan.tensor({samples(), chunking_.chunks, op().channels(), 2}, Element::Wide);
    }

    [[nodiscard]] Launch over_chunks(std::string_view function) const {
        return {.kernel = load_kernel(group_norm_source(function, op(), x()->type)),
                .grid = {samples() * chunking_.chunks, chunking_.slabs},
                .block = {chunking_.width, chunking_.height}};
    }

    [[nodiscard]] Launch over_warps(std::string_view function, Index warps) const {
        return {.kernel = load_kernel(group_norm_source(function, op(), x()->type)),
                .grid = {divide_up(warps, block_size / warp_size)}};
    }

    [[nodiscard]] Launch over_groups(std::string_view function) const {
        return over_warps(function, samples() * op().groups());
    }

    /// Each kernel takes what it reads, then what it writes, then numbers.
    static void add_step(PlanBuilder& plan, Launch launch, const std::vector<TensorRef>& reads,
                         const std::vector<TensorRef>& writes, const std::vector<Argument>& numbers = {}) {
        launch.arguments.assign(reads.begin(), reads.end());
        launch.arguments.insert(launch.arguments.end(), writes.begin(), writes.end());
        launch.arguments.insert(launch.arguments.end(), numbers.begin(), numbers.end());
        plan.add({.kernel = "group norm", .reads = reads, .writes = writes, .run = launch.on(CudaContext::of(plan))});
    }

    Chunking chunking_{op(), x()->type};
};

}  // namespace

KernelSource group_norm_source(std::string_view function, const GroupNormOp& op, DataType type) {
    const Chunking chunking(op, type);
    return {fmt::format(R"(#include <lamina/cuda/device/group_norm.cuh>
struct Norm {{
    using T = {};
    static constexpr unsigned rows = {}, channels = {}, groups = {}, chunks = {}, chunk_rows = {};
    static constexpr int lanes = {}, width = {}, height = {};
}};)",
                        device_name(type), op.rows(), op.channels(), op.groups(), chunking.chunks, chunking.chunk_rows,
                        chunking.lanes, chunking.width, chunking.height),
            fmt::format("{}<Norm>", function)};
}

void register_group_norm() {
    register_kernel<GroupNormKernel>("CUDA group norm", Device::Cuda, Origin::Lamina, {one<GroupNormOp>()});
}

}  // namespace lamina::cuda
