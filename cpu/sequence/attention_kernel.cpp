#include <lamina/cpu/floats.h>
#include <lamina/cpu/sequence/head_passes.h>
#include <lamina/cpu/sequence/kernels.h>
#include <lamina/framework/core/parallel.h>
#include <lamina/framework/kernel/counters.h>
#include <lamina/framework/kernel/kernel.h>
#include <lamina/operators/transformer/attention_op.h>

#include <algorithm>

namespace lamina::cpu {
namespace {

class AttentionKernel final : public Kernel {
public:
    using Kernel::Kernel;

    static bool supports(const Match& match) { return match.first().input()->type == DataType::F32; }

    void plan_forward(PlanBuilder& plan) override {
        const Shape& shape = node().input()->shape;
        batch_ = {.map = op().map(shape[1], node().cache != nullptr, plan.is_training()),
                  .lengths = op().has_lengths() ? node().inputs.back() : nullptr,
                  .output = node().output(),
                  .log_totals = node().outputs[1],
                  .random_state = &plan.counters().random_state,
                  .label = AttentionOp::label(node().layer)};
        batch_.first_sample = static_cast<int>(plan.portion().before(shape[0]));
        for (size_t i = 0; i < batch_.operands.size(); ++i)
            batch_.operands[i] = node().cache && i > 0 ? node().cache : node().inputs[op().operands()[i]];

        if (node().cache)
            plan.add({.kernel = "append to cache", .reads = node().inputs, .run = [this] {
                          batch_.first_position = node().position->values<std::int32_t>()[0];
                          append_to_cache(*node().input(), *node().cache, batch_.first_position);
                      }});
        add(plan, {.kernel = "attention", .writes = node().outputs}, batch_.map.heads,
            [](const HeadPasses& passes, int sample, int head) { passes.forward(sample, head); });
    }

    // Each delta is written, whether or not it is wanted.
    void plan_backward(PlanBuilder& plan) override {
        const TensorRef delta = plan.delta(node().output());
        std::array<TensorRef, 3> deltas{};
        for (size_t i = 0; i < deltas.size(); ++i) {
            deltas[i] = op().operands()[i] < i ? deltas[0] : plan.new_delta(batch_.operands[i]);
            if (!deltas[i]) deltas[i] = plan.tensor_like(batch_.operands[i]);
        }
        add(plan,
            {.kernel = "attention, deltas",
             .reads = {batch_.output, batch_.log_totals, delta},
             .writes = {deltas.begin(), deltas.end()}},
            batch_.map.key_heads,
            [=](const HeadPasses& passes, int sample, int head) { passes.backward(sample, head, *delta, deltas); });
    }

private:
    [[nodiscard]] const AttentionOp& op() const { return node().as<AttentionOp>(); }

    /// Threads share out the `heads` of all the samples.
    template <class Action>
    void add(PlanBuilder& plan, Step step, int heads, const Action& action) const {
        const AttentionMap& map = batch_.map;
        const Index tasks = batch_.output->shape[0] * heads;
        const Index parts = std::min<Index>(default_thread_count(), tasks);
        const Index cost = tasks / parts * (map.queries + 8) * map.keys * map.head_size / 8;
        const Index size = HeadPasses::memory_size(map);
        const Format format = format_of(plan.context().execution());

        const TensorRef memory = step.scratch = plan.scratch(parts * size * Index{sizeof(float)});
        step.reads.insert(step.reads.end(), node().inputs.begin(), node().inputs.end());
        step.run = [=, this] {
            parallel_for(parts, cost, [&](Index begin, Index end) {
                const HeadPasses passes{batch_, format, floats_of(memory) + begin * size};
                for (Index task = tasks * begin / parts; task < tasks * end / parts; ++task)
                    action(passes, static_cast<int>(task / heads), static_cast<int>(task % heads));
            });
        };
        plan.add(std::move(step));
    }

    AttentionBatch batch_;
};

}  // namespace

void register_attention() {
    register_kernel<AttentionKernel>("CPU attention", Device::Cpu, Origin::Lamina, {one<AttentionOp>()});
}

}  // namespace lamina::cpu
