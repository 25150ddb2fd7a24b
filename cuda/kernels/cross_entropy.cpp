#include <lamina/cuda/kernels/cross_entropy.h>
#include <lamina/cuda/kernels/formula_printer.h>
#include <lamina/cuda/kernels/kernels.h>
#include <lamina/cuda/kernels/row_team.h>
#include <lamina/framework/core/fail.h>
#include <lamina/operators/losses/cross_entropy_op.h>

namespace lamina::cuda {
namespace {

/// The labels stand in for the tensor that takes the formula, which is returned and never stored.
SweepProgram term_delta_of(const CrossEntropyPass& pass) {
    Sweep sweep{.size = pass.labels->size()};
    sweep.store(pass.labels, pass.term_delta);
    return SweepProgram(sweep);
}

constexpr Index wide_block = 512;

bool is_wide(const CrossEntropyPass& pass) {
    return pass.logits->columns() >= 8 * wide_block && (pass.smoothing == 0 || pass.class_weights.empty());
}

class CrossEntropyKernel final : public Kernel {
public:
    using Kernel::Kernel;

    void plan_forward(PlanBuilder& plan) override {
        pass_ = std::make_unique<CrossEntropyPass>(CrossEntropyPass::forward(node(), plan));
        pass_->add_to(plan);
    }
    void plan_backward(PlanBuilder& plan) override { pass_->plan_backward(plan); }

private:
    std::unique_ptr<CrossEntropyPass> pass_;
};

}  // namespace

CrossEntropyPass CrossEntropyPass::forward(const Node& node, PlanBuilder& plan) {
    const auto& op = node.as<CrossEntropyOp>();
    CrossEntropyPass pass{.logits = node.inputs[0],
                          .labels = node.inputs[1],
                          .scores = node.outputs,
                          .smoothing = static_cast<float>(op.smoothing()),
                          .ignores_padding = op.ignores_padding()};
    if (const std::vector<double>& weights = op.class_weights(); !weights.empty())
        pass.class_weights =
            Tensor::copy_of(TensorView::of(weights.data(), {std::ssize(weights)}), DataType::F32, Device::Cuda);
    if (plan.has_delta(node.output())) {
        pass.term_delta = plan.delta_formula(node.output());
        pass.logits_delta = plan.tensor_like(pass.logits);
    }
    return pass;
}

std::vector<TensorRef> CrossEntropyPass::reads() const {
    std::vector<TensorRef> tensors{labels};
    for (const SweepProgram::Instruction& instruction : term_delta_of(*this).instructions)
        tensors.push_back(instruction.tensor);
    return tensors;
}

std::vector<TensorRef> CrossEntropyPass::writes() const {
    std::vector<TensorRef> tensors = scores;
    tensors.resize(3);
    tensors.push_back(logits_delta);
    return tensors;
}

std::string CrossEntropyPass::print() const {
    return "#include <lamina/cuda/device/cross_entropy.cuh>\n" +
           print_formulas("TermDelta", term_delta_of(*this), {.returned = labels}) +
           fmt::format("using Loss = CrossEntropy<{}, TermDelta, {}, {}, {}>;\n", device_name(logits->type),
                       !scores.empty(), logits_delta != nullptr, ignores_padding);
}

LateBytes CrossEntropyPass::argument() const {
    std::vector<Argument> members{formula_arguments(term_delta_of(*this)), logits, labels};
    for (const TensorRef written : writes()) members.emplace_back(written);
    members.insert(members.end(), {class_weights.data, smoothing});
    return struct_of(std::move(members));
}

KernelSource CrossEntropyPass::source() const {
    if (is_wide(*this)) return {print(), "wide_cross_entropy<Loss>"};
    return {print(), fmt::format("cross_entropy<Loss, {}>", RowTeam(*logits).name())};
}

void CrossEntropyPass::add_to(PlanBuilder& plan) const {
    const Launch launch{.grid = {is_wide(*this) ? logits->rows() : RowTeam(*logits).blocks_for(logits->rows())},
                        .block = {is_wide(*this) ? wide_block : block_size},
                        .arguments = {argument(), narrow(logits->rows()), narrow(logits->columns())},
                        .starts_early = true};
    Step step{.kernel = "cross_entropy",
              .reads = reads(),
              .writes = writes(),
              .run = launch.once_compiled(source(), CudaContext::of(plan))};
    step.reads.push_back(logits);
    plan.add(std::move(step));
}

void CrossEntropyPass::plan_backward(PlanBuilder& plan) const {
    if (logits_delta) {
        plan.pass_delta(logits, logits_delta);
        return;
    }
    CrossEntropyPass backward = *this;
    backward.term_delta = plan.delta_formula(scores.front());
    backward.logits_delta = plan.new_delta(logits);
    backward.scores = {};
    backward.add_to(plan);
}

void register_cross_entropy() {
    register_kernel<CrossEntropyKernel>("CUDA cross-entropy", Device::Cuda, Origin::Lamina, {one<CrossEntropyOp>()});
}

}  // namespace lamina::cuda
