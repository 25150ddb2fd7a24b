#include <lamina/cpu/floats.h>
#include <lamina/cpu/sequence/kernels.h>
#include <lamina/cpu/sequence/loops.h>
#include <lamina/framework/core/parallel.h>
#include <lamina/framework/kernel/kernel.h>
#include <lamina/operators/losses/cross_entropy_op.h>

namespace lamina::cpu {
namespace {

/// Where the terms' deltas are known beforehand, one pass gives the loss and the logits' delta.
class CrossEntropyKernel final : public Kernel {
public:
    using Kernel::Kernel;

    static bool supports(const Match& match) {
        const auto& op = match.first().as<CrossEntropyOp>();
        return match.first().input()->type == DataType::F32 && op.class_weights().empty();
    }

    void plan_forward(PlanBuilder& plan) override {
        if (plan.has_delta(node().output())) early_delta_ = plan.tensor_like(node().input());
        add_pass(plan, node().outputs, early_delta_);
    }

    void plan_backward(PlanBuilder& plan) override {
        if (early_delta_)
            plan.pass_delta(node().input(), early_delta_);
        else
            add_pass(plan, {}, plan.new_delta(node().input()));
    }

private:
    void add_pass(PlanBuilder& plan, std::vector<TensorRef> writes, TensorRef delta) const {
        const Symbol slope = delta ? plan.delta_formula(node().output()) : Symbol();
        const TensorRef slopes = slope.term().operation == Operation::Constant ? nullptr : plan.delta(node().output());
        const TensorRef logits = node().input();
        const TensorRef labels = node().inputs[1];
        const auto smoothing = static_cast<float>(node().as<CrossEntropyOp>().smoothing());
        writes.resize(3);
        writes.push_back(delta);

        const auto run = [=, constant = static_cast<float>(slope.term().constant), rows = logits->rows(),
                          classes = logits->columns()] {
            parallel_for(rows, 2 * classes, [&](Index begin, Index end) {
                const auto part_of = [&](TensorRef tensor, Index width) {
                    return tensor ? floats_of(tensor) + begin * width : nullptr;
                };
                sequence_loops().cross_entropy({.rows = end - begin,
                                                .classes = classes,
                                                .smoothing = smoothing,
                                                .logits = part_of(logits, classes),
                                                .labels = static_cast<const std::int32_t*>(labels->data) + begin,
                                                .terms = part_of(writes[0], 1),
                                                .hits = part_of(writes[1], 1),
                                                .weights = part_of(writes[2], 1),
                                                .deltas = part_of(delta, classes),
                                                .term_deltas = part_of(slopes, 1),
                                                .term_delta = constant});
            });
        };
        plan.add({.kernel = "cross_entropy", .reads = {logits, labels, slopes}, .writes = writes, .run = run});
    }

    TensorRef early_delta_ = nullptr;
};

}  // namespace

void register_cross_entropy() {
    register_kernel<CrossEntropyKernel>("CPU cross-entropy", Device::Cpu, Origin::Lamina, {one<CrossEntropyOp>()});
}

}  // namespace lamina::cpu
