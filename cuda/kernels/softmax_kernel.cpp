#include <lamina/cuda/kernels/kernels.h>
#include <lamina/cuda/kernels/sources.h>
#include <lamina/cuda/runtime/launch.h>
#include <lamina/framework/core/fail.h>
#include <lamina/framework/plan/kernel.h>
#include <lamina/operators/activation/softmax_op.h>
#include <lamina/operators/losses/cross_entropy_op.h>

#include <bit>

namespace lamina::cuda {
namespace {

/// Launches one of the kernels of softmax.cuh on the rows of the first tensor that it reads.
void add_row_step(PlanBuilder& plan, const Node& node, std::string_view direction, std::vector<TensorRef> reads,
                  std::vector<TensorRef> writes, const std::vector<Argument>& settings = {}) {
    constexpr size_t warp = 32;
    const TensorView& matrix = *reads.front();
    const auto width = static_cast<Index>(std::min(warp, std::bit_ceil(static_cast<size_t>(matrix.columns()))));

    Launch launch{
        .kernel = load_kernel(softmax_source(fmt::format("{}_{}", node.op->type(), direction), matrix.type, width)),
        .grid = {divide_up(matrix.rows(), block_size / width)},
        .arguments = {reads.begin(), reads.end()}};
    launch.arguments.insert(launch.arguments.end(), writes.begin(), writes.end());
    launch.arguments.insert(launch.arguments.end(), {narrow(matrix.rows()), narrow(matrix.columns())});
    launch.arguments.insert(launch.arguments.end(), settings.begin(), settings.end());
    plan.add({.kernel = std::string(node.op->type()),
              .reads = std::move(reads),
              .writes = std::move(writes),
              .run = launch.on(CudaContext::of(plan))});
}

class SoftmaxKernel final : public Kernel {
public:
    using Kernel::Kernel;

    void plan_forward(PlanBuilder& plan) override {
        add_row_step(plan, node(), "forward", node().inputs, node().outputs);
    }

    void plan_backward(PlanBuilder& plan) override {
        add_row_step(plan, node(), "backward", {node().output(), plan.delta(node().output())},
                     {plan.new_delta(node().input())});
    }
};

class CrossEntropyKernel final : public Kernel {
public:
    explicit CrossEntropyKernel(const Match& match) : Kernel(match) {
        const auto& op = node().as<CrossEntropyOp>();
        if (const std::vector<double>& weights = op.class_weights(); !weights.empty())
            class_weights_ =
                Tensor::copy_of(TensorView::of(weights.data(), {std::ssize(weights)}), DataType::F32, Device::Cuda);
        settings_ = {class_weights_.data, static_cast<float>(op.smoothing())};
    }

    void plan_forward(PlanBuilder& plan) override {
        std::vector<TensorRef> outputs = node().outputs;
        if (class_weights_.empty()) outputs.push_back(nullptr);
        add_row_step(plan, node(), "forward", node().inputs, outputs, settings_);
    }

    void plan_backward(PlanBuilder& plan) override {
        add_row_step(plan, node(), "backward", {node().inputs[0], node().inputs[1], plan.delta(node().output())},
                     {plan.new_delta(node().input())}, settings_);
    }

private:
    Tensor class_weights_;
    std::vector<Argument> settings_;
};

}  // namespace

KernelSource softmax_source(std::string_view function, DataType type, Index team_width) {
    return {"#include <lamina/cuda/device/softmax.cuh>",
            fmt::format("{}<{}, {}>", function, device_name(type), team_width)};
}

void register_softmax() {
    register_kernel<SoftmaxKernel>("CUDA softmax", Device::Cuda, Origin::Lamina, {one<SoftmaxOp>()});
    register_kernel<CrossEntropyKernel>("CUDA cross-entropy", Device::Cuda, Origin::Lamina, {one<CrossEntropyOp>()});
}

}  // namespace lamina::cuda
