#include <lamina/cuda/kernels/transformer/transformer.h>
#include <lamina/cuda/runtime/cuda_backend.h>
#include <lamina/framework/core/fail.h>
#include <lamina/framework/kernel/counters.h>
#include <lamina/framework/kernel/kernel.h>
#include <lamina/operators/transformer/attention_op.h>

namespace lamina::cuda {
namespace {

using Pass = AttentionLaunch::Pass;

class AttentionKernel final : public Kernel {
public:
    using Kernel::Kernel;

    void plan_forward(PlanBuilder& plan) override {
        for (size_t i = 0; i < operands_.size(); ++i)
            operands_[i] = node().cache && i > 0 ? node().cache : node().inputs[op().operands()[i]];
        if (node().cache) append_to_cache(plan);
        add(plan, Pass::Forward, {.kernel = "attention", .writes = node().outputs});
    }

    // The kernels write each delta, whether or not it is wanted.
    void plan_backward(PlanBuilder& plan) override {
        delta_ = plan.delta(node().output());
        mean_slopes_ = plan.tensor_like(node().outputs[1]);
        for (size_t i = 0; i < deltas_.size(); ++i) {
            deltas_[i] = op().operands()[i] < i ? deltas_[0] : plan.new_delta(operands_[i]);
            if (!deltas_[i]) deltas_[i] = plan.tensor_like(operands_[i]);
        }
        add(plan, Pass::QueryDeltas,
            {.kernel = "attention, query deltas",
             .reads = {node().outputs[0], node().outputs[1], delta_},
             .writes = {deltas_[0], mean_slopes_}});
        add(plan, Pass::KeyDeltas,
            {.kernel = "attention, key deltas",
             .reads = {node().outputs[1], delta_, mean_slopes_},
             .writes = {deltas_[1], deltas_[2]}});
    }

private:
    [[nodiscard]] const AttentionOp& op() const { return node().as<AttentionOp>(); }

    void add(PlanBuilder& plan, Pass pass, Step step) const {
        const Shape& shape = node().input()->shape;
        const bool is_cached = node().cache != nullptr;
        const AttentionLaunch tiling({op().map(shape[1], is_cached, plan.is_training()),
                                      plan.context().execution().precision, op().has_lengths(), is_cached},
                                     pass, gpu().architecture, gpu().most_shared_bytes);
        const LateBytes tensors =
            struct_of({operands_[0], operands_[1], operands_[2], op().has_lengths() ? node().inputs.back() : nullptr,
                       node().position, &plan.counters().random_state, node().outputs[0], node().outputs[1], delta_,
                       mean_slopes_, deltas_[0], deltas_[1], deltas_[2], AttentionOp::label(node().layer),
                       narrow(plan.portion().before(shape[0]))});
        step.reads.insert(step.reads.end(), node().inputs.begin(), node().inputs.end());
        step.reads.push_back(node().cache);
        step.run = tiling.launch(shape[0], tensors).once_compiled(tiling.source(), CudaContext::of(plan));
        plan.add(std::move(step));
    }

    void append_to_cache(PlanBuilder& plan) const {
        const TensorRef packed = node().input();
        const Index lanes = lanes_for(packed->type, op().map(1, true, false).head_size);
        const Index width = node().cache->columns() / lanes;
        const Launch launch{.grid = {divide_up(packed->rows() * width, block_size)},
                            .arguments = {packed, node().cache, node().position, narrow(packed->rows()),
                                          narrow(packed->columns() / lanes), narrow(width)},
                            .starts_early = true};
        const KernelSource source{"#include <lamina/cuda/device/attention.cuh>",
                                  fmt::format("append_to_cache<{}, {}>", device_name(packed->type), lanes)};
        plan.add({.kernel = "append to cache",
                  .reads = {packed},
                  .writes = {node().cache},
                  .run = launch.once_compiled(source, CudaContext::of(plan))});
    }

    // For the queries, the keys and the values.
    std::array<TensorRef, 3> operands_{};
    std::array<TensorRef, 3> deltas_{};

    TensorRef delta_ = nullptr;
    TensorRef mean_slopes_ = nullptr;
};

}  // namespace

void register_attention() {
    register_kernel<AttentionKernel>("CUDA attention", Device::Cuda, Origin::Lamina, {one<AttentionOp>()});
}

}  // namespace lamina::cuda
