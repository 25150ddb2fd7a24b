#include <lamina/cuda/kernels/early_weights.h>
#include <lamina/cuda/kernels/epilogue.h>
#include <lamina/cuda/kernels/grouped/layout.h>
#include <lamina/cuda/kernels/kernels.h>
#include <lamina/cuda/kernels/partial_sums.h>
#include <lamina/cuda/libraries/linear_passes.h>
#include <lamina/framework/schedule/producer.h>
#include <lamina/operators/linear/convolution_op.h>
#include <lamina/operators/linear/linear_kernel.h>

namespace lamina::cuda {
namespace {

class GroupedProducer final : public Producer {
public:
    GroupedProducer(const GroupedPass& grouped, const CudaContext& context) : grouped_(grouped), context_(context) {}

    [[nodiscard]] TensorRef result() const override { return grouped_.pass.result(); }
    [[nodiscard]] std::vector<TensorRef> operands() const override { return {grouped_.sources(), grouped_.pass.w}; }

    // tf32 promises no more digits than tensor cores give, which lets a batch norm take its statistics here.
    [[nodiscard]] bool is_exact() const override { return context_.execution().precision == Precision::Fp32; }

    [[nodiscard]] bool accepts(const SweepProgram& epilogue) const override {
        constexpr size_t most_sums = 4;  // The registers hold no more beside a tile.
        return suits_rows_of(*result(), epilogue) && epilogue.find(Operation::Sum).size() <= most_sums;
    }

    [[nodiscard]] Step make_step(Schedule& schedule, const SweepProgram& epilogue) const override {
        GroupedPass grouped = grouped_;
        grouped.weights_are_ready = weights_are_ready_for(*this, schedule);
        return {.run = grouped.run(epilogue, context_)};
    }

private:
    GroupedPass grouped_;
    const CudaContext& context_;
};

/// In a group. The quicker the tensor cores are in a precision, the sooner cuDNN overtakes Lamina's kernel.
Index most_pairs_of_channels(Precision precision) {
    if (precision == Precision::Fp32) return 1024;
    return precision == Precision::Tf32 ? 256 : 64;
}

/// Depthwise convolutions, and others whose groups are too small for tensor cores.
class GroupedConvolutionKernel final : public LinearKernel {
public:
    using LinearKernel::LinearKernel;

    static bool supports(const Match& match) {
        const Node& node = match.first();
        const Index groups = node.as<ConvolutionOp>().groups();
        const Index pairs = node.input()->columns() / groups * (node.output()->columns() / groups);
        return groups > 1 && pairs <= most_pairs_of_channels(match.plan.context().execution().precision);
    }

protected:
    void plan_pass(PlanBuilder& plan, const LinearPass& pass) override {
        const WindowGeometry& window = node().as<ConvolutionOp>().geometry();
        const std::optional<GroupedPass> grouped = lay_out_groups(pass, window, gpu());
        if (!grouped) {
            plan_cudnn_pass(plan, pass, window);
            return;
        }
        Step step = step_for(pass, "grouped convolution");
        if (pass.kind != LinearPass::Kind::Gradient) {
            plan.add(step.kernel, std::make_shared<GroupedProducer>(*grouped, CudaContext::of(plan)));
            return;
        }
        const TensorRef partial_sums = plan.tensor({grouped->grid.y, pass.w->size()}, Element::Wide);
        step.writes = {partial_sums};
        step.run = grouped->run_gradient(partial_sums, CudaContext::of(plan));
        plan.add(std::move(step));
        plan_sum_of_gradients(plan, partial_sums, pass.w);
    }
};

}  // namespace

void register_grouped_convolution() {
    register_kernel<GroupedConvolutionKernel>("CUDA grouped convolution", Device::Cuda, Origin::Lamina,
                                              {one<ConvolutionOp>()});
}

}  // namespace lamina::cuda
