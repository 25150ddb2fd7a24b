#include <lamina/cuda/libraries/cudnn_operation.h>
#include <lamina/cuda/libraries/libraries.h>
#include <lamina/framework/kernel/kernel.h>
#include <lamina/operators/normalization/batch_norm_op.h>

namespace lamina::cuda {
namespace {

using Op = BatchNormOp;

TensorRef saved(const Node& node, size_t position) { return node.outputs[1 + position]; }

CudnnOperation forward(const Node& node, bool is_training) {
    const auto& op = node.as<Op>();
    const TensorRef mean = &op.state(Op::running_mean);
    const TensorRef variance = &op.state(Op::running_variance);

    CudnnOperation operation(CUDNN_BACKEND_OPERATION_NORM_FORWARD_DESCRIPTOR);
    operation.set(CUDNN_ATTR_OPERATION_NORM_FWD_MODE, CUDNN_TYPE_NORM_MODE, CUDNN_BATCH_NORM)
        .set(CUDNN_ATTR_OPERATION_NORM_FWD_PHASE, CUDNN_TYPE_NORM_FWD_PHASE,
             is_training ? CUDNN_NORM_FWD_TRAINING : CUDNN_NORM_FWD_INFERENCE)
        .reads(CUDNN_ATTR_OPERATION_NORM_FWD_XDESC, node.input())
        .reads(CUDNN_ATTR_OPERATION_NORM_FWD_SCALE_DESC, node.parameter(Op::weight))
        .reads(CUDNN_ATTR_OPERATION_NORM_FWD_BIAS_DESC, node.parameter(Op::bias))
        .writes(CUDNN_ATTR_OPERATION_NORM_FWD_YDESC, node.output());
    if (!is_training)
        return operation.reads(CUDNN_ATTR_OPERATION_NORM_FWD_MEAN_DESC, mean)
            .reads(CUDNN_ATTR_OPERATION_NORM_FWD_INV_VARIANCE_DESC, saved(node, Op::saved_inverse_deviation));
    return operation.takes(CUDNN_ATTR_OPERATION_NORM_FWD_EPSILON_DESC, op.epsilon())
        .takes(CUDNN_ATTR_OPERATION_NORM_FWD_EXP_AVG_FACTOR_DESC, op.momentum())
        .reads(CUDNN_ATTR_OPERATION_NORM_FWD_INPUT_RUNNING_MEAN_DESC, mean)
        .reads(CUDNN_ATTR_OPERATION_NORM_FWD_INPUT_RUNNING_VAR_DESC, variance)
        .writes(CUDNN_ATTR_OPERATION_NORM_FWD_OUTPUT_RUNNING_MEAN_DESC, mean)
        .writes(CUDNN_ATTR_OPERATION_NORM_FWD_OUTPUT_RUNNING_VAR_DESC, variance)
        .writes(CUDNN_ATTR_OPERATION_NORM_FWD_MEAN_DESC, saved(node, Op::saved_mean))
        .writes(CUDNN_ATTR_OPERATION_NORM_FWD_INV_VARIANCE_DESC, saved(node, Op::saved_inverse_deviation));
}

CudnnOperation backward(const Node& node, TensorRef dy, TensorRef dx) {
    const auto& op = node.as<Op>();
    return CudnnOperation(CUDNN_BACKEND_OPERATION_NORM_BACKWARD_DESCRIPTOR)
        .set(CUDNN_ATTR_OPERATION_NORM_BWD_MODE, CUDNN_TYPE_NORM_MODE, CUDNN_BATCH_NORM)
        .reads(CUDNN_ATTR_OPERATION_NORM_BWD_XDESC, node.input())
        .reads(CUDNN_ATTR_OPERATION_NORM_BWD_DYDESC, dy)
        .reads(CUDNN_ATTR_OPERATION_NORM_BWD_SCALE_DESC, node.parameter(Op::weight))
        .reads(CUDNN_ATTR_OPERATION_NORM_BWD_MEAN_DESC, saved(node, Op::saved_mean))
        .reads(CUDNN_ATTR_OPERATION_NORM_BWD_INV_VARIANCE_DESC, saved(node, Op::saved_inverse_deviation))
        .writes(CUDNN_ATTR_OPERATION_NORM_BWD_DSCALE_DESC, &op.gradient(Op::weight))
        .writes(CUDNN_ATTR_OPERATION_NORM_BWD_DBIAS_DESC, &op.gradient(Op::bias))
        .writes(CUDNN_ATTR_OPERATION_NORM_BWD_DXDESC, dx);
}

class BatchNormKernel final : public Kernel {
public:
    using Kernel::Kernel;

    static bool supports(const Match& match) {
        const Node& node = match.first();
        const bool is_training = match.plan.is_training();
        if (match.plan.portion().shares_statistics) return false;
        if (is_training && (node.input()->rows() == 1 || node.op->is_frozen())) return false;
        return CudnnOperation::exists(match.plan, [&] { return forward(node, is_training); }) &&
               (!is_training ||
                CudnnOperation::exists(match.plan, [&] { return backward(node, node.output(), node.input()); }));
    }

    void plan_forward(PlanBuilder& plan) override {
        if (!plan.is_training()) {
            Sweep preparing{.channels = node().input()->columns()};
            preparing.store_channels(saved(node(), Op::saved_inverse_deviation), node().as<Op>().inverse_deviation({}));
            plan.add("inverse deviation", preparing);
        }
        forward(node(), plan.is_training()).add_to(plan, "cuDNN batch norm");
    }

    // cuDNN writes the input's delta whether it is wanted or not.
    void plan_backward(PlanBuilder& plan) override {
        const TensorRef dy = plan.delta(node().output());
        const TensorRef dx = plan.new_delta(node().input());
        backward(node(), dy, dx ? dx : plan.tensor_like(dy)).add_to(plan, "cuDNN batch norm");
    }
};

}  // namespace

void register_cudnn_batch_norm() {
    register_kernel<BatchNormKernel>("cuDNN batch norm", Device::Cuda, Origin::Library, {one<BatchNormOp>()});
}

}  // namespace lamina::cuda
