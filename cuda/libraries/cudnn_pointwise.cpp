#include <lamina/cuda/libraries/cudnn_operation.h>
#include <lamina/cuda/libraries/libraries.h>
#include <lamina/framework/kernel/kernel.h>
#include <lamina/operators/activation/activation_op.h>
#include <lamina/operators/elementwise/add_op.h>
#include <lamina/operators/linear/bias_op.h>

#include <algorithm>
#include <array>

namespace lamina::cuda {
namespace {

CudnnOperation pointwise(cudnnPointwiseMode_t mode, TensorRef x) {
    return CudnnOperation(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR)
        .set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR,
             Descriptor(CUDNN_BACKEND_POINTWISE_DESCRIPTOR)
                 .set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, mode)
                 .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
                 .finalize())
        .reads(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, x);
}

/// A node's first input plus `other`, which may have one row.
CudnnOperation addition(const Node& node, TensorRef other) {
    return pointwise(CUDNN_POINTWISE_ADD, node.input())
        .reads(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, other)
        .writes(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, node.output());
}

class AddKernel final : public Kernel {
public:
    using Kernel::Kernel;

    static bool supports(const Match& match) {
        const Node& node = match.first();
        return node.inputs.size() == 2 &&
               CudnnOperation::exists(match.plan, [&] { return addition(node, node.inputs[1]); });
    }

    void plan_forward(PlanBuilder& plan) override { addition(node(), node().inputs[1]).add_to(plan, "cuDNN add"); }

    void plan_backward(PlanBuilder& plan) override {
        for (const TensorRef input : node().inputs) plan.pass_delta(input, plan.delta(node().output()));
    }
};

class BiasKernel final : public Kernel {
public:
    using Kernel::Kernel;

    static bool supports(const Match& match) {
        const Node& node = match.first();
        return CudnnOperation::exists(match.plan, [&] { return addition(node, node.parameter(0)); }) &&
               (!match.plan.is_training() ||
                CudnnOperation::exists(match.plan, [&] { return gradient(node, node.output()); }));
    }

    void plan_forward(PlanBuilder& plan) override { addition(node(), node().parameter(0)).add_to(plan, "cuDNN bias"); }

    void plan_backward(PlanBuilder& plan) override {
        const TensorRef delta = plan.delta(node().output());
        if (!node().op->is_frozen()) gradient(node(), delta).add_to(plan, "cuDNN bias");
        plan.pass_delta(node().input(), delta);
    }

private:
    static CudnnOperation gradient(const Node& node, TensorRef delta) {
        return CudnnOperation(CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR)
            .set(CUDNN_ATTR_OPERATION_REDUCTION_DESC,
                 Descriptor(CUDNN_BACKEND_REDUCTION_DESCRIPTOR)
                     .set(CUDNN_ATTR_REDUCTION_OPERATOR, CUDNN_TYPE_REDUCTION_OPERATOR_TYPE, CUDNN_REDUCE_TENSOR_ADD)
                     .set(CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
                     .finalize())
            .reads(CUDNN_ATTR_OPERATION_REDUCTION_XDESC, delta)
            .writes(CUDNN_ATTR_OPERATION_REDUCTION_YDESC, &node.op->gradient(0));
    }
};

struct ActivationModes {
    std::string_view name;
    cudnnPointwiseMode_t forward;
    cudnnPointwiseMode_t backward;
};

constexpr std::array<ActivationModes, 8> activations{{
    {"relu", CUDNN_POINTWISE_RELU_FWD, CUDNN_POINTWISE_RELU_BWD},
    {"elu", CUDNN_POINTWISE_ELU_FWD, CUDNN_POINTWISE_ELU_BWD},
    {"gelu", CUDNN_POINTWISE_GELU_FWD, CUDNN_POINTWISE_GELU_BWD},
    {"gelu_tanh", CUDNN_POINTWISE_GELU_APPROX_TANH_FWD, CUDNN_POINTWISE_GELU_APPROX_TANH_BWD},
    {"silu", CUDNN_POINTWISE_SWISH_FWD, CUDNN_POINTWISE_SWISH_BWD},
    {"sigmoid", CUDNN_POINTWISE_SIGMOID_FWD, CUDNN_POINTWISE_SIGMOID_BWD},
    {"tanh", CUDNN_POINTWISE_TANH_FWD, CUDNN_POINTWISE_TANH_BWD},
    {"softplus", CUDNN_POINTWISE_SOFTPLUS_FWD, CUDNN_POINTWISE_SOFTPLUS_BWD},
}};

class ActivationKernel final : public Kernel {
public:
    using Kernel::Kernel;

    static bool supports(const Match& match) {
        const Node& node = match.first();
        return modes(node) != activations.end() && CudnnOperation::exists(match.plan, [&] { return forward(node); }) &&
               (!match.plan.needs_delta(node.output()) ||
                CudnnOperation::exists(match.plan, [&] { return backward(node, node.output(), node.input()); }));
    }

    void plan_forward(PlanBuilder& plan) override { forward(node()).add_to(plan, name()); }

    void plan_backward(PlanBuilder& plan) override {
        const TensorRef dy = plan.delta(node().output());
        backward(node(), dy, plan.new_delta(node().input())).add_to(plan, name());
    }

private:
    [[nodiscard]] std::string name() const { return "cuDNN " + std::string(node().op->type()); }

    static const ActivationModes* modes(const Node& node) {
        return std::ranges::find(activations, node.op->type(), &ActivationModes::name);
    }

    static CudnnOperation forward(const Node& node) {
        return pointwise(modes(node)->forward, node.input())
            .writes(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, node.output());
    }

    static CudnnOperation backward(const Node& node, TensorRef dy, TensorRef dx) {
        return pointwise(modes(node)->backward, node.input())
            .reads(CUDNN_ATTR_OPERATION_POINTWISE_DYDESC, dy)
            .writes(CUDNN_ATTR_OPERATION_POINTWISE_DXDESC, dx);
    }
};

}  // namespace

void register_cudnn_pointwise() {
    register_kernel<AddKernel>("cuDNN add", Device::Cuda, Origin::Library, {one<AddOp>()});
    register_kernel<BiasKernel>("cuDNN bias", Device::Cuda, Origin::Library, {one<BiasOp>()});
    register_kernel<ActivationKernel>("cuDNN activation", Device::Cuda, Origin::Library, {one<ActivationOp>()});
}

}  // namespace lamina::cuda
