#include <lamina/cuda/libraries/cudnn_operation.h>
#include <lamina/cuda/libraries/libraries.h>
#include <lamina/operators/linear/convolution_op.h>
#include <lamina/operators/linear/linear_kernel.h>

namespace lamina::cuda {
namespace {

/// What cuDNN calls the parts of one pass.
struct Names {
    cudnnBackendDescriptorType_t operation;
    Descriptor::Attribute geometry, x, w, y, alpha, beta;
};

constexpr Names forward{CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
                        CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
                        CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
                        CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
                        CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
                        CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
                        CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA};

constexpr Names input_delta{CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
                            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
                            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX,
                            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
                            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
                            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
                            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA};

constexpr Names gradient{CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
                         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
                         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
                         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
                         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
                         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
                         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA};

// cuDNN infers the groups from the channels of the input and of the weight.
Descriptor describe(const WindowGeometry& window) {
    return Descriptor(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
        .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
        .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, CUDNN_CROSS_CORRELATION)
        .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64, std::int64_t{2})
        .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, both(window, &WindowAxis::before))
        .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, both(window, &WindowAxis::after))
        .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, both(window, &WindowAxis::dilation))
        .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, both(window, &WindowAxis::stride))
        .finalize();
}

class ConvolutionKernel final : public LinearKernel {
public:
    using LinearKernel::LinearKernel;

protected:
    void plan_pass(PlanBuilder& plan, const LinearPass& pass) override {
        const Names names = pass.pick(forward, input_delta, gradient);
        CudnnOperation operation(names.operation);
        for (const auto& [role, tensor] : {std::pair(names.x, pass.x), {names.w, pass.w}, {names.y, pass.y}}) {
            if (tensor == pass.result())
                operation.writes(role, tensor, tensor->shape);
            else
                operation.reads(role, tensor, tensor->shape);
        }
        operation.set(names.geometry, describe(node().as<ConvolutionOp>().geometry()))
            .set(names.alpha, CUDNN_TYPE_FLOAT, 1.0F)
            .set(names.beta, CUDNN_TYPE_FLOAT, 0.0F)
            .as_matrix_work()
            .add_to(plan, step_for(pass, "cuDNN convolution").kernel);
    }
};

}  // namespace

void register_cudnn_convolution() {
    register_kernel<ConvolutionKernel>("cuDNN convolution", Device::Cuda, Origin::Library, {one<ConvolutionOp>()});
}

}  // namespace lamina::cuda
